"""The cache of digests, which the client and the command line share."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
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


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """Trees that are old enough, and have enough files, to be remembered whole."""
    trees = [tmp_path_factory.mktemp("crowd") for _ in range(14)]
    for tree in trees:
        for index in range(1000):
            (tree / str(index % 8)).mkdir(exist_ok=True)
            (tree / str(index % 8) / str(index)).write_text(f"{index:200}")
    time.sleep(3.1)
    return trees


def edit_in_place(tree):
    status = (tree / "3/3").stat()
    with (tree / "3/3").open("r+b") as file:
        file.write(b"x")
    os.utime(tree / "3/3", ns=(status.st_atime_ns, status.st_mtime_ns))


CHANGES = {
    "edit": edit_in_place,
    "addition": lambda tree: (tree / "3/new").touch(),
    "removal": lambda tree: (tree / "3/3").unlink(),
    "moved directory": lambda tree: (tree / "7").rename(tree / "8"),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("hasher", HASHERS)
def test_a_tree_is_remembered_whole_until_it_changes(crowded, cache, hasher, change):
    tree = crowded.pop()
    before = HASHERS[hasher](tree)
    shutil.rmtree(cache)
    assert HASHERS[hasher](tree) == before
    assert not cache.exists()  # Reading the files would have filled it again.

    CHANGES[change](tree)
    assert before != HASHERS[hasher](tree) == fresh_id(tree)


@pytest.mark.parametrize("hasher", HASHERS)
def test_a_tree_with_a_file_that_may_still_be_written_is_not_remembered(crowded, cache, hasher):
    tree = crowded.pop()
    edit_in_place(tree)
    HASHERS[hasher](tree)
    has_settled = time.time() - (tree / "3/3").stat().st_ctime > 2  # on a very busy machine
    assert has_settled or not cache.with_name("trees").exists()


READER = """
import expid, glob, os, sys

def between():
    if os.path.exists("../edit"):
        os.system("printf x | dd of=data/3/3 conv=notrunc status=none")

def tell(event, arguments):
    if event == "os.scandir" and isinstance(arguments[0], int):
        print("directory")

sys.addaudithook(tell)
config = {{"epochs": 1}}
corpus = expid.content_id("data")
{}
    print(run.action)
    if not run.done:
        text = "".join(open(path).read() for path in glob.glob("data/*/*"))
        (run.directory / "model").write_text(text)
        run.record(run.directory / "model", epoch=1)
"""


@pytest.mark.parametrize(
    ("launch", "walks"),
    [
        ("with expid.launch(config, corpus=corpus) as run:", 1),
        ("between()\nwith expid.launch(config, corpus=corpus) as run:", 2),
        ("run = expid.launch(config, corpus=corpus)\nbetween()\nwith run:", 2),
        ("with expid.launch(between() or config, corpus=corpus) as run:", 2),
    ],
)
def test_a_corpus_is_walked_again_if_the_program_may_have_changed_it(
    crowded, tmp_path, launch, walks
):
    project = tmp_path / "project"
    project.mkdir()
    crowded.pop().rename(project / "data")
    (project / "train.py").write_text(READER.format(launch))

    def printed():
        return subprocess.check_output([sys.executable, "train.py"], cwd=project, text=True).split()

    assert "start" in printed()
    assert printed() == ["directory"] * 9 * walks + ["done"]
    if walks == 2:
        (tmp_path / "edit").touch()
        assert "start" in printed()
