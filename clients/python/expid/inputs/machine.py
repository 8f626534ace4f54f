"""The number of GPUs that a program can see. Which ones they are never counts."""

import contextlib
import glob
import os


def count_gpus() -> int:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", os.environ.get("ROCR_VISIBLE_DEVICES"))
    if visible is None:
        return len(glob.glob("/dev/nvidia[0-9]*"))
    return visible.count(",") + (visible[:1] not in ("", "-"))


def has_opened_driver() -> bool:
    """A library that has opened the driver may have spread its work over all the GPUs."""
    for descriptor in glob.glob("/proc/self/fd/*"):
        with contextlib.suppress(OSError):
            if os.readlink(descriptor) in ("/dev/nvidiactl", "/dev/kfd"):
                return True
    return False
