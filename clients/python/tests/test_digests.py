"""The cache of digests, which the client and the command line share."""

import hashlib
import json
import os
import shutil
import time

import pytest
from conftest import cli

import expid

HASHERS = {"python": expid.content_id, "cli": lambda path: cli("hash", path).stdout.strip()}


@pytest.fixture(scope="module")
def settled(tmp_path_factory):
    """Trees that are old enough to be remembered, one for each test that asks."""
    trees = [tmp_path_factory.mktemp("data") for _ in range(12)]
    for tree in trees:
        for name in "abc":
            (tree / name).write_bytes(name.encode() * 200_000)
    time.sleep(3.1)
    return trees


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EXPID_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "digests"


def fresh_id(tree):
    """A copy has just been written, so nothing is remembered of it."""
    return expid.content_id(shutil.copytree(tree, "copy", dirs_exist_ok=True))


@pytest.mark.parametrize("reader", HASHERS)
@pytest.mark.parametrize("writer", HASHERS)
def test_either_uses_what_the_other_remembered(settled, cache, writer, reader):
    file = settled.pop() / "a"
    assert HASHERS[writer](file) == "sha256:" + hashlib.sha256(file.read_bytes()).hexdigest()

    # A digest that the file does not have can come only from the cache.
    [kept] = cache.iterdir()
    record = kept.read_bytes()[:32] + bytes(32)
    kept.write_bytes(record + hashlib.sha256(record).digest())
    assert HASHERS[reader](file) == "sha256:" + "0" * 64


@pytest.mark.parametrize("hasher", HASHERS)
def test_an_edit_that_keeps_size_and_time_is_noticed(settled, cache, hasher):
    tree = settled.pop()
    before, status = HASHERS[hasher](tree), (tree / "b").stat()
    assert len(list(cache.iterdir())) == 1
    with (tree / "b").open("r+b") as file:
        file.write(b"x")
    os.utime(tree / "b", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert before != HASHERS[hasher](tree) == fresh_id(tree)


@pytest.mark.parametrize("hasher", HASHERS)
def test_a_damaged_or_unusable_cache_changes_no_id(settled, cache, hasher, monkeypatch):
    tree = settled.pop()
    right = HASHERS[hasher](tree)
    [kept] = cache.iterdir()
    whole = kept.read_bytes()
    for damaged in (b"", whole[:100], whole[:40] + bytes(8) + whole[48:]):
        kept.write_bytes(damaged)
        assert HASHERS[hasher](tree) == right
        assert kept.read_bytes() == whole
    monkeypatch.setenv("EXPID_CACHE_DIR", "/dev/null")
    assert HASHERS[hasher](tree) == right == fresh_id(tree)


@pytest.mark.parametrize("hasher", HASHERS)
def test_a_file_that_may_still_be_written_is_not_remembered(cache, tmp_path, hasher):
    file = tmp_path / "new"
    file.write_bytes(bytes(200_000))
    HASHERS[hasher](file)
    has_settled = time.time() - file.stat().st_ctime > 2  # on a very busy machine
    assert has_settled or not cache.exists()


def test_data_is_hashed_for_a_request(settled):
    tree = settled.pop()
    by_id = cli("id", "--json", "--content-id", expid.content_id(tree)).stdout
    assert json.loads(cli("id", "--json", "--data", tree).stdout) == json.loads(by_id)
