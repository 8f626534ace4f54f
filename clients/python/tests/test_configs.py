import argparse
import collections
import dataclasses
import enum
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import SOURCE, cli
from omegaconf import OmegaConf

import expid

CONFIG = {"epochs": 3, "lr": 1e-4, "net": {"sizes": [1, 2], "norm": True}}


@dataclasses.dataclass
class Net:
    sizes: tuple = (1, 2)
    norm: bool = True


@dataclasses.dataclass
class Other(Net):
    pass


@dataclasses.dataclass
class Settings:
    epochs: int = 3
    lr: float = 1e-4
    net: Net = dataclasses.field(default_factory=Net)


class Colour(enum.Enum):
    RED = "red"


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())
    return name


def test_every_form_of_a_config_has_one_id(client, corpus):
    forms = [
        Settings(),
        argparse.Namespace(**CONFIG),
        OmegaConf.create(CONFIG),
        OmegaConf.structured(Settings),
        write("a.json", "\ufeff" + json.dumps(CONFIG)),
        write("a.YML", "epochs: 3\r\nlr: 1e-4\r\nnet: {sizes: [1, 2], norm: yes}\r\n"),
        Path(write("a.toml", "\ufeffepochs = 3\r\nlr = 1e-4\n[net]\nsizes = [1, 2]\nnorm = true")),
    ]
    expected = client.ids(CONFIG, corpus=corpus)["ids"]
    assert [client.ids(form, corpus=corpus)["ids"] for form in forms] == [expected] * len(forms)


@pytest.mark.parametrize(
    "text",
    [
        "limit_train_batches: 1.0",
        "limit_train_batches: 1",
        "a: [.inf, .nan, 9007199254740993, 1e21, 1e20, 123456789012345680000.0, -0.0, 2020-01-01]",
        "a: !!python/tuple [1, 010, 1_000]\nb: !Thing {c: off}",
    ],
)
def test_yaml_has_the_ids_that_the_cli_gives(client, corpus, text):
    offline = cli("id", "--content-id", corpus, "--json", write("a.yaml", text))
    assert client.ids("a.yaml", corpus=corpus)["ids"] == json.loads(offline.stdout)["ids"]


def test_public_configs_have_the_ids_that_the_cli_gives(client, corpus):
    public = SOURCE.parent / "shared/public/configs"
    if not public.is_dir():
        pytest.skip("the public configs are absent")
    compared = 0
    for path in [*public.glob("*.y*ml"), *public.glob("*.json")]:
        try:
            ids = client.ids(path, corpus=corpus)["ids"]
        except expid.Error:
            cli("id", "--content-id", corpus, path, status=2)
            continue
        assert ids == json.loads(cli("id", "--content-id", corpus, "--json", path).stdout)["ids"]
        compared += 1
    assert compared > 25


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"b", "a", 1}, ["a", "b", 1]),
        (
            {1: Colour.RED, None: Path("a/b"), 0.5: range(2)},
            {"1": "red", "null": "a/b", "0.5": [0, 1]},
        ),
        ([json.dumps, math.sqrt, Net], ["json.dumps", "math.sqrt", "test_configs.Net"]),
        (OmegaConf.create({"a": 1, "b": "${a}"}), {"a": 1, "b": 1}),
    ],
)
def test_conversions(value, expected):
    assert expid.plain(value) == expected


def test_dataclasses_with_the_same_fields_differ_where_either_could_stand():
    assert expid.plain(Settings(net=Other())) != expid.plain(Settings(net=Net()))
    assert expid.plain({"net": Other()}) != expid.plain({"net": Net()})


def test_named_tuples_keep_their_names():
    adam, sgd = (collections.namedtuple(name, "lr")(1) for name in ("Adam", "SGD"))
    assert expid.plain(adam) == {"lr": 1}
    assert expid.plain([adam]) != expid.plain([sgd])


def looped():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (object(), "/model/a: a builtins.object has no faithful"),
        ([lambda: 1], "/model/a/0: a builtins.function"),
        ([].append, "/model/a: a builtins.builtin_function"),
        (b"x", "/model/a: a builtins.bytes"),
        ({1: 0, "1": 0}, "/model/a/1: two keys"),
        ({(1, 2): 0}, "/model/a: a tuple cannot be a key"),
        (looped(), "/model/a/0: contains itself"),
        (json.loads("[" * 200 + "]" * 200), "128 levels"),
        (OmegaConf.create({"lr": "???"}), "/model/a: Missing mandatory value: lr"),
    ],
)
def test_refusals_name_the_place(client, value, message):
    with pytest.raises(expid.ConfigError, match=message) as refusal:
        client.ids({"a": value}, corpus="c")
    assert "0x" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{"a": 1, "a": 2}', "a.json: .*line 1"),
        ("a.yaml", "a: [1", "a.yaml: .*line"),
        ("a.toml", "a = ", "a.toml: "),
        ("a.toml", "", "a.toml is empty"),
        ("a.yaml", "- 1", "a.yaml: a config must be a mapping"),
    ],
)
def test_bad_files(client, name, text, message):
    with pytest.raises(expid.ConfigError, match=message):
        client.config(write(name, text))


def test_a_path_is_no_corpus(client):
    with pytest.raises(expid.ConfigError, match="no identity"):
        client.ids({}, corpus=write("data.txt", "x"))


def test_content_ids_are_those_of_the_cli():
    for name in [
        "a.b",
        "a/b",
        "a-b/c",
        ".hidden",
        "back\\slash",
        "line\nend\r",
        "é",
        "__pycache__/x",
    ]:
        write(f"tree/{name}", name)
    Path(os.fsdecode(b"tree/\xff")).write_text("not UTF-8")
    os.symlink("a", "tree/link")
    for path in ["tree", "tree/a.b"]:
        assert expid.content_id(path) == cli("hash", path).stdout.strip()


def test_code_is_what_expid_run_counts(client, corpus):
    subprocess.run(["git", "init", "-q"], check=True)
    write("src/a.py", "a")
    before = expid.code_id("src")
    write("src/__pycache__/a.pyc", "x")
    write("src/.a.py.swp", "x")
    assert expid.code_id("src") == before

    for parts in [["v1.2"], ["src"], ["src/a.py"], ["v1", write("b.py", "b"), "src", "b.py"]]:
        options = [word for part in parts for word in ("--code", part)]
        words = ["sh", "-c", 'echo $EXPID_MODEL | tee "$EXPID_OUTPUT_DIR/model"']
        corpus += "0"  # some of these are the same code, whose run would be done
        model = cli("run", "--content-id", corpus, *options, "--", *words).stdout.strip()
        assert client.node(model)["config"]["code"] == expid.code_id(parts)


@pytest.mark.parametrize("code", ["trian.py", "src/", "", [], Path("v1")])
def test_a_mistyped_path_is_no_label(code):
    with pytest.raises(expid.ConfigError):
        expid.code_id(code)


def test_output_inside_the_code_is_left_out():
    write("a.py", "a")
    write("runs/1.pt", "weights")
    assert list(expid.code_id(".", output_dir="runs")) == ["a.py"]
    with pytest.raises(expid.ConfigError, match="output directory is the code"):
        expid.code_id(".", output_dir=".")


def test_code_that_was_edited_after_it_was_loaded_is_refused():
    script = """
import pathlib, time, expid, net
time.sleep(1.1)
pathlib.Path("src/notes.txt").write_text("not loaded")
print(expid.code_id("src"))
pathlib.Path("src/net.py").write_text("width = 2")
print(expid.code_id("src"))
"""
    write("src/net.py", "width = 1")
    command = [sys.executable, write("src/train.py", script)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.count("net.py") == 1
    assert "src/net.py has changed since this program started" in done.stderr
