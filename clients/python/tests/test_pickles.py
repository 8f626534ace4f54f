"""The reader of `torch.save`'s pickles, on good files, damaged ones and hostile ones."""

import collections
import contextlib
import enum
import math
import os
import pickle
import random
import zipfile
from pathlib import Path

import pytest
from omegaconf import OmegaConf

from expid.folders import pickles


class Kind(enum.Enum):
    A = "a"


class Settings:
    def __init__(self):
        self.n = [0, 255, 256, -1, 2**31, -(2**40), 2**63 - 1, 2**64 - 1, -(2**63)]
        self.k = Kind.A
        self.l = self.m = [1.5]
        self.t = ((), (1, 2), (1, 2, 3, 4))
        self.d = {1: None, "é": True}
        self.f = math.inf


SAMPLE = pickle.dumps(Settings(), protocol=2)


def read(data):
    return pickles.as_data(pickles.parse(data))


def saved(data, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile("saved.bin", "w", method) as archive:
        archive.writestr("saved/data.pkl", data)
    return "saved.bin"


def test_a_pickle_is_read_as_data():
    assert pickles.as_data(pickles.load(saved(SAMPLE))) == {
        "n": Settings().n,
        "k": "a",
        "l": [1.5],
        "m": [1.5],
        "t": [[], [1, 2], [1, 2, 3, 4]],
        "d": {"1": None, "é": True},
        "f": math.inf,
    }


def test_what_hyperparameters_often_hold():
    config = {"a": {"b": [1, 0], "c": None}, "empty": {}}
    held = [OmegaConf.create(config), Path("/data/x"), collections.OrderedDict(a=1)]
    assert read(pickle.dumps(held, protocol=2)) == [config, "/data/x", {"a": 1}]


def test_nothing_is_run():
    class Maker:
        def __reduce__(self):
            return os.mkdir, ("made",)

    assert read(pickle.dumps(Maker(), protocol=2)) == "made"
    assert not os.path.exists("made")


def test_damage_is_survived():
    for size in range(len(SAMPLE)):
        with pytest.raises(pickles.Unreadable, match="pickle"):
            read(SAMPLE[:size])
    draws = random.Random(1)
    for _ in range(5000):
        copy = bytearray(SAMPLE)
        for _ in range(draws.randint(1, 3)):
            copy[draws.randrange(len(copy))] = draws.choice(SAMPLE)
        with contextlib.suppress(pickles.Unreadable):
            read(bytes(copy))


WIDE = b"Nq\0" + b"".join(b"h%c\x86q%c" % (n, n + 1) for n in range(50))
HOSTILE = {
    "deep": b"N" + b"\x85" * 100_000,
    "wide": WIDE,
    "wide, as a key": b"}" + WIDE + b"Ns",
    "keys that are quoted again and again": b"}" * 40 + b"NNs" + b"Ns" * 39,
    "a list in itself": b"]q\0h\0a",
}


@pytest.mark.parametrize("name", HOSTILE)
def test_depth_and_expansion_are_bounded(name):
    with pytest.raises(pickles.Unreadable, match="too large"):
        read(HOSTILE[name] + b".")


def test_a_number_in_the_file_allocates_nothing():
    assert read(b"K\7r\xff\xff\xff\x7f.") == 7
    with pytest.raises(pickles.Unreadable, match="damaged"):
        read(b"X\xff\xff\xff\x7fa.")


def test_an_archive_is_not_inflated_without_end():
    with pytest.raises(pickles.Unreadable, match="too large"):
        pickles.load(saved(b"N" * (17 << 20)))
    with pytest.raises(pickles.Unreadable, match="not as torch"):
        pickles.load(saved(SAMPLE, zipfile.ZIP_BZIP2))
