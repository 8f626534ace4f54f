"""A checkpoint on disk: a directory with a file for each rank, which appears whole or not at all.

The files are pickles, written by `torch.save` if the program uses PyTorch. A checkpoint may be a
teammate's, so reading one builds only tensors, arrays and plain data, and never runs other code.
"""

import hashlib
import importlib
import io
import os
import pickle
import re
import sys
import types
import zipfile
from pathlib import Path
from typing import Any

from .survey import is_sparse, is_tensor

_DATA = re.compile(
    r"""torch\._utils\._rebuild_\w+ | torch\._tensor\._rebuild_from_type_v2
    | torch\.(Size|Tensor|device|(b?float|u?int|complex)\d\w*|bool|serialization\._get_layout)
    | numpy\.(ndarray|dtype|_?core\.(multiarray\.(_reconstruct|scalar)|numeric\._frombuffer))
    | (builtins|__builtin__)\.(set|frozenset|complex|bytes|bytearray|list|dict|int|long|float)
    | collections\.(OrderedDict|Counter|defaultdict|deque) | _codecs\.encode
    | argparse\.Namespace | pathlib(\._local)?\.PosixPath""",
    re.VERBOSE,
)


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if not _DATA.fullmatch(f"{module}.{name}"):
            raise pickle.UnpicklingError(f"it holds a {module}.{name}, which is not plain data")
        return super().find_class(module, name)


def name_of(rank: int) -> str:
    return f"rank-{rank}.pt" if rank else "state.pt"


def write(path: Path, state: dict[str, Any]) -> None:
    path.parent.mkdir(exist_ok=True)
    draft = path.with_suffix(".partial")
    with draft.open("wb") as file:
        if torch := sys.modules.get("torch"):
            torch.save(state, file)
        else:
            pickle.dump(state, file)
        file.flush()
        os.fsync(file.fileno())
    draft.rename(path)


def read(path: Path, device: str | None = "cpu") -> dict[str, Any]:
    """With no `device`, tensors go where they were. Raises UnpicklingError for all but data."""
    state: dict[str, Any]
    with path.open("rb") as file:
        is_torch = zipfile.is_zipfile(file)
        file.seek(0)
        if not is_torch:
            state = _DataUnpickler(file).load()
            return state
        torch = importlib.import_module("torch")
        only_data = types.SimpleNamespace(__name__="pickle", Unpickler=_DataUnpickler)
        state = torch.load(file, device, pickle_module=only_data, weights_only=False)
        return state


def publish(draft: Path, path: Path) -> None:
    """Gives a finished directory its name. Both survive a power cut once this returns."""
    _sync(draft)
    draft.rename(path)
    _sync(path.parent)


def _sync(directory: Path) -> None:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def digest_of(state: object) -> str:
    """Equal only for equal states, on whichever devices they lie."""

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: Any) -> object:
            if not is_tensor(value) or is_sparse(value):
                return None
            data = value.detach().cpu().contiguous().reshape(-1).view(sys.modules["torch"].uint8)
            return str(value.dtype), list(value.shape), hashlib.sha256(data.numpy()).digest()

    stream = io.BytesIO()
    Pickler(stream).dump(state)
    return hashlib.sha256(stream.getvalue()).hexdigest()
