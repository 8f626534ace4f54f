"""Data, checkpoints and inputs in a real S3 server."""

import http.server
import random
import shutil
import threading
import uuid

import fsspec
import pytest
from conftest import cli
from projects import Project
from support.s3_server import READER, SECRET, s3_server

import expid
from expid import locations, storage
from expid.locations import Presence
from scripts import Scripts

TRACKED = """
import json, os, sys
import expid, fsspec
URL = "s3://" + "BUCKET"
s3 = fsspec.filesystem("s3")
# before
config = {"epochs": int(sys.argv[1])}
with expid.launch(config, corpus=CORPUS, output_dir="s3://BUCKET/runs") as run:
    state = {"w": 0}
    # inside
    run.track(state=state)
    for epoch in run.epochs():
        state["w"] += 1
        print("epoch", epoch)
        # last
print("RESULT", json.dumps([state["w"], run.result]))
"""


@pytest.fixture(scope="module")
def server():
    with s3_server(shutil.which("weed")) as variables, pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        fsspec.filesystem("s3").mkdir("bucket")
        yield variables


@pytest.fixture
def s3(server):
    return fsspec.filesystem("s3", skip_instance_cache=True, listings_expiry_time=1e-9)


@pytest.fixture
def top(server):
    """A prefix that no other test has."""
    return f"s3://bucket/{uuid.uuid4().hex[:8]}"


@pytest.fixture
def settings(monkeypatch):
    """Changes what a new client of the store would find in the environment."""

    def change(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value) if value else monkeypatch.delenv(name)
        fsspec.get_filesystem_class("s3").clear_instance_cache()

    yield change
    change()


@pytest.fixture(scope="module")
def scripts():
    scripts = Scripts("import s3fs, aiobotocore.session, aiohttp, numpy")
    yield scripts
    scripts.close()


@pytest.fixture
def project(scripts, tmp_path, corpus, top):
    project = Project(scripts, tmp_path / "project", corpus)
    project.write("train.py", TRACKED.replace("BUCKET", top.removeprefix("s3://")))
    return project


def test_a_prefix_has_the_id_of_the_same_files_on_a_disk(s3, top, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_BLOCK", 1000)
    names = ["a/b", "a.b", "a-b/c", ".dot", "é ü", "x[1]*", "empty", "big"]
    for name in names:
        content = {"empty": b"", "big": random.Random(0).randbytes(2500)}.get(name, name.encode())
        (path := tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        s3.pipe_file(f"{top}/data/{name}", content)
    s3.pipe_file(f"{top}/data-more", b"beside it")
    s3.call_s3("put_object", Bucket="bucket", Key=f"{top.split('/')[3]}/data/folder/")
    assert set(storage.objects(f"{top}/data")) == set(names)
    expected = cli("hash", tmp_path / "data").stdout.strip()
    assert expid.content_id(f"{top}/data") == expid.content_id(f"{top}/data/") == expected
    assert expid.content_id(f"{top}/data/big") == expid.content_id(tmp_path / "data/big")
    assert expid.content_id(f"file://{tmp_path}/data") == expected


def test_only_objects_with_a_new_version_are_read_again(s3, top, monkeypatch):
    s3.pipe({f"{top}/a": b"one", f"{top}/b": b"two"})
    first, read, real = expid.content_id(top), [], storage.read_digests
    monkeypatch.setattr(storage, "read_digests", lambda url, it: read.extend(it) or real(url, it))
    assert (expid.content_id(top), read) == (first, [])
    fsspec.filesystem("s3").find(top)  # The program's own cache of listings is stale from here on.
    s3.pipe(f"{top}/a", b"eno")
    assert expid.content_id(top) != first and read == ["a"]


def test_an_overwrite_during_hashing_is_an_error(s3, top, monkeypatch):
    s3.pipe(f"{top}/a", b"one")
    real = storage.read_digests
    monkeypatch.setattr(
        storage, "read_digests", lambda *given: [s3.pipe(f"{top}/a", b"two"), real(*given)][1]
    )
    with pytest.raises(expid.StorageError, match="changed while it was being hashed"):
        expid.content_id(top)


def test_what_cannot_be_hashed_says_why(top):
    with pytest.raises(expid.ConfigError, match="no such object"):
        expid.content_id(f"{top}/nothing")
    with pytest.raises(expid.ConfigError, match=r"^a URL must not carry a credential"):
        expid.content_id(f"s3://tester:{SECRET}@bucket/a")
    for words in (["hash", top], ["register", "--data", top]):
        assert "expid.content_id(URL)" in cli(*words, status=2).stderr


def test_a_tracked_loop_saves_prunes_and_resumes_in_the_store(project, s3, top, client):
    assert project.run(3) == [0, 1, 2]
    _, third = project.results[0]
    assert third["uri"].startswith(f"{top}/runs/") and third["bytes"] > 0
    assert [it.split("/")[-2] for it in s3.find(top) if it.endswith(".pt")] == ["epoch-3"]
    assert (project.run(3), project.results[0][0]) == ([], 3)
    assert (project.run(4), project.results[0][0]) == ([3], 4)
    fourth = project.results[0][1]
    s3.rm(fourth["uri"], recursive=True)
    assert project.run(4) == [3]
    assert client.checkpoint(fourth["id"])["missing"]
    assert not (project.directory / "runs").exists()
    assert SECRET not in cli("export").stdout


def test_a_check_compares_results_that_lie_in_the_store(project):
    project.edit("train.py", "corpus=", "check=True, corpus=")
    assert [project.run(1), project.run(1)] == [[0], [0]]
    assert "expid: identical" in project.output


def test_a_failed_upload_is_not_recorded(project, client):
    failing = """
upload = type(s3)._put_file
async def put(self, file, path, **options):
    if "epoch-2" in path:
        raise OSError("the line is down")
    await upload(self, file, path, **options)
type(s3)._put_file = put
"""
    project.edit("train.py", "# before", failing)
    assert project.run(2, status=1) == [0, 1]
    assert "cannot write s3://" in project.output and "the line is down" in project.output
    run = project.output.split("/runs/")[-1][:12]
    assert [it["epoch"] for it in client.checkpoints(run=client.node(run)["id"])] == [1]


def test_a_store_that_cannot_be_written_to_fails_before_the_training(project):
    assert project.run(2, status=1, AWS_ACCESS_KEY_ID=READER) == []
    assert "cannot write s3://" in project.output


def test_each_rank_uploads_its_own_file(project, s3):
    two = """
import multiprocessing
ours, theirs = multiprocessing.Pipe()
rank = int(os.fork() == 0)
share = lambda value: theirs.recv() if rank else ours.send(value)
"""
    project.edit("train.py", 's3 = fsspec.filesystem("s3")', two)
    project.edit("train.py", "corpus=", "ranks=expid.Ranks(rank, 2, share), corpus=")
    project.edit("train.py", '+= 1\n        print("epoch", epoch)', "+= 1 + rank")
    project.edit("train.py", 'print("RESULT"', 'rank or os.wait()\nprint("RESULT"')
    project.run(1)
    project.run(2)
    (other, _), (first, result) = project.results
    assert (first, other) == (2, 4) and result["from"]
    assert [it.split("/")[-1] for it in s3.find(result["uri"])] == ["rank-1.pt", "state.pt"]


@pytest.mark.parametrize(
    "before, inside",
    [
        ('fsspec.open(URL + "/in/" + chr(119)).open().read()', ""),
        ("", 'run.done or s3.cat(URL + "/in/" + chr(119))'),
        ("", 'run.done or s3.get(URL + "/in", run.directory / "in", recursive=True)'),
        ("", 'run.done or [s3.cat_file(it) for it in s3.glob(URL + "/in/*")]'),
        ('NAMED = "TOP/in/w"', ""),
        ('import ctypes; open("shards.txt").read()', ""),
        ('import subprocess; subprocess.run(["true", "TOP/in"])', ""),
    ],
)
def test_an_overwritten_object_misses_and_an_unchanged_one_hits(project, s3, top, before, inside):
    s3.pipe(f"{top}/in/w", b"one")
    project.write("shards.txt", f"{top}/in/w\n")
    project.edit("train.py", "# before", before.replace("TOP", top))
    project.edit("train.py", "# inside", inside)
    assert project.run(1) == [0]
    s3.pipe(f"{top}/in/w", b"one")
    assert project.run(1) == []
    s3.pipe(f"{top}/in/w", b"two")
    assert project.run(1) == [0]
    assert f"{top}/in/" in project.output


def test_a_cache_in_the_store_counts_what_made_it(project, s3, top):
    cached = """
        def load(s3, url):
            if not s3.exists(url + "/cache"):
                s3.pipe(url + "/cache", s3.cat(url + "/raw") * 2)
            return s3.cat(url + "/cache")
    """
    project.write("data.py", cached)
    project.edit("train.py", "# before", "import data; data.load(s3, URL)")
    s3.pipe(f"{top}/raw", b"one")
    assert [project.run(1), project.run(1)] == [[0], []]
    project.edit("data.py", "* 2", "* 3")
    assert [project.run(1), project.run(1)] == [[0], [0]]
    assert f"{top}/cache was made before data.py changed" in project.output
    s3.rm(f"{top}/cache")
    assert [project.run(1), project.run(1)] == [[0], []]
    project.edit("train.py", '"w": 0', '"w": 1')
    assert [project.run(1), project.run(1)] == [[0], []]
    s3.pipe(f"{top}/raw", b"two")
    assert project.run(1) == [0]


def test_listings_probes_and_crowded_prefixes_count_but_own_writes_do_not(project, s3, top):
    s3.pipe({f"{top}/many/{n}": b"1" for n in range(130)} | {f"{top}/listed/a": b""})
    uses = """
    if not run.done:
        s3.ls(URL + "/listed"), s3.exists(URL + "/flag")
        s3.cat([URL + f"/many/{n}" for n in range(130)])
        with s3.transaction, s3.open(URL + "/log", "wb") as log:
            log.write(os.urandom(8))
        s3.cat(URL + "/log")
    """
    project.edit("train.py", "    # inside\n", uses.lstrip("\n").rstrip(" "))
    assert project.run(1) == [0]
    s3.pipe(f"{top}/log", b"another's")
    assert project.run(1) == []
    for name in ("listed/b", "flag", "many/129"):
        s3.pipe(f"{top}/{name}", b"new")
        assert project.run(1) == [0], name


@pytest.mark.parametrize(
    "use",
    [
        's3.cat(URL + "/w"); s3.pipe(URL + "/w", b"two"); s3.cat(URL + "/w")',
        's3.call_s3("get_object", Bucket="bucket", Key=URL.split("/")[3] + "/w")',
    ],
)
def test_a_read_that_cannot_be_proved_misses(project, s3, top, use):
    project.edit("train.py", "# inside", use)
    for _ in range(2):
        s3.pipe(f"{top}/w", b"one")
        assert project.run(1) == [0]


def test_a_librarys_listing_counts_even_above_the_output_directory(project, s3, top):
    s3.pipe({f"{top}/a.txt": b"", f"{top}/runs/old": b""})
    project.write("site-packages/loader.py", "def load(s3, url): return s3.glob(url + '/*.txt')")
    use = "sys.path.append('site-packages'); __import__('loader').load(s3, URL)"
    project.edit("train.py", "# inside", use)
    assert [project.run(1), project.run(1)] == [[0], []]
    s3.pipe(f"{top}/b.txt", b"")
    assert project.run(1) == [0]


def test_a_stage_is_uploaded_and_its_bytes_count(project, s3, top):
    stage = """
with expid.stage("preprocessed", {}, corpus=CORPUS, output_dir=URL + "/stages") as stage:
    if not stage.done:
        (stage.directory / "out").mkdir()
        (stage.directory / "out/text").write_text("clean")
        (stage.directory / "log").write_text("fine")
        stage.record(stage.directory / "out")
print("RESULT", json.dumps(stage.output))
"""
    project.edit("train.py", "# before", stage)
    project.edit(
        "train.py",
        "corpus='" + project.corpus + "', output_dir=\"",
        'corpus=stage.corpus, output_dir="',
    )
    project.edit("train.py", "# inside", 's3.cat(run.outputs.uri("preprocessed") + "/text")')
    assert project.run(1) == [0]
    output = project.results[0]
    assert output["digest"] == expid.content_id(output["uri"]) and output["bytes"] == 5
    assert s3.cat(output["uri"].removesuffix("out") + "log") == b"fine"
    s3.rm(output["uri"], recursive=True)
    assert project.run(1) == [] and project.results[0]["uri"] != output["uri"]
    s3.pipe(project.results[0]["uri"] + "/text", b"dirty")
    assert project.run(1) == [0]


def test_a_recorded_file_is_replaced_only_by_another_record(s3, top, corpus, client):
    with expid.launch({"epochs": 3}, corpus=corpus, output_dir=top, code="1") as run:
        path, records = run.directory / "last.pt", []
        for epoch in (1, 2):
            path.write_text(str(epoch))
            records.append(run.record(path, epoch=epoch))
        path.write_text("half of 3")
    assert s3.cat(records[1]["uri"]) == b"2"
    assert [client.checkpoint(it["id"])["missing"] for it in records] == [True, False]


def test_only_the_store_that_held_a_result_can_show_that_it_is_gone(s3, top, settings):
    attempt = f"{top}/{'a' * 12}/{'b' * 12}"
    s3.pipe(f"{attempt}/1", b"weights")
    assert locations.look(f"{attempt}/1") is Presence.THERE
    assert locations.look(f"{attempt}/2") is Presence.GONE
    assert not locations.is_present(f"{attempt}/2")
    for url in (f"{top}/other", attempt.replace("bucket", "no-such-bucket") + "/1"):
        assert locations.look(url) is Presence.UNKNOWN
    assert locations.is_present("s3://no-such-bucket/1")

    settings(AWS_SECRET_ACCESS_KEY="wrong")
    assert locations.look(f"{attempt}/2") is Presence.UNKNOWN
    assert locations.is_present(f"{attempt}/2")
    settings(AWS_SECRET_ACCESS_KEY=None, AWS_ACCESS_KEY_ID=None)
    assert locations.look(f"{attempt}/2") is Presence.THERE
    with pytest.raises(expid.StorageError, match="Unable to locate credentials"):
        expid.content_id(attempt)


def test_a_failing_store_takes_nothing_from_the_records(
    s3, top, corpus, client, settings, notebook, monkeypatch
):
    class Failing(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(500)

        do_GET = do_HEAD

    def launch():
        return expid.launch({"epochs": 1}, corpus=corpus, output_dir=top, code="1")

    with launch() as run:
        (run.directory / "model").write_text("weights")
        result = run.record(run.directory / "model", epoch=1)
    monkeypatch.setattr(type(s3), "retries", 1)
    with http.server.HTTPServer(("127.0.0.1", 0), Failing) as failing:
        threading.Thread(target=failing.serve_forever, args=[0.01], daemon=True).start()
        settings(AWS_ENDPOINT_URL=f"http://127.0.0.1:{failing.server_port}", AWS_MAX_ATTEMPTS="1")
        with launch() as run:
            assert run.action == "start"
        failing.shutdown()
    assert not client.checkpoint(result["id"])["missing"]


def test_without_fsspec_a_url_is_recorded_and_taken_on_trust(project):
    project.write(
        "train.py",
        """
        import json, sys
        sys.modules["fsspec"] = None
        import expid
        with expid.launch({"epochs": 1}, corpus=CORPUS) as run:
            if not run.done:
                print("epoch 0")
                run.record("s3://bucket/never/written.pt", epoch=1)
        try:
            expid.content_id("s3://bucket/data")
        except expid.StorageError as error:
            print("RESULT", json.dumps(str(error)))
        """,
    )
    assert [project.run(), project.run()] == [[0], []]
    assert "install expid[s3]" in project.results[0]
