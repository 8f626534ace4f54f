"""Usage: seeds.py DIRECTORY DESCRIPTORS <MESSAGES

Fills a folder of DIRECTORY for each target, from the vectors and from random_messages.py's output.
"""

import base64
import json
import sys
from pathlib import Path

SOURCE = Path(__file__).parents[2]
VECTORS = SOURCE / "tests/vectors"


def seed(target, content):
    if isinstance(content, dict):
        content = json.dumps(content)
    folder = Path(sys.argv[1], target)
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / str(len(list(folder.iterdir())))
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def vectors(name):
    return [json.loads(line) for line in (VECTORS / f"compat/{name}.jsonl").open()]


for target, pattern in [
    ("json", "configs/*.json"),
    ("yaml", "configs/*.yaml"),
    ("savedmodel", "compat/models/*/*.pb"),
    ("descriptors", "../../proto/*.binpb"),
]:
    for path in VECTORS.glob(pattern):
        seed(target, path.read_bytes())
seed("descriptors", Path(sys.argv[2]).read_bytes())
seed(
    "yaml",
    "a: &a {b: [1, 1e-3, ~, 'c']}\nd:\n  <<: *a\n  ? 1.5\n  : !!python/tuple [0x1f]\ne: |\n f\n",
)
seed("toml", 'a.b = [1, 1e-3, \'c\', {d = 2001-01-02T03:04:05Z}]\n[[e]]\nf = """\\u00e9""" # g\n')

for message in map(json.loads, sys.stdin):
    if message["type"] != "test.Batch":
        continue
    binary, as_json, _, text, one_line, *_ = message["forms"]
    seed("proto_binary", base64.b64decode(binary.removeprefix("base64:")))
    seed("proto_json", as_json)
    seed("proto_text", text)
    seed("proto_text", one_line)

for vector in vectors("lingvo"):
    if vector["kind"] == "to_text":
        seed("lingvo", vector["text_with_types"])
        seed("lingvo", vector["pbtxt"])
        seed("requests", {"hyperparam": vector["proto_json"]})
for vector in vectors("savedmodel"):
    if vector["kind"] == "wire":
        seed("savedmodel", bytes.fromhex(vector["saved_model_hex"]))
for vector in vectors("typed"):
    seed("requests", vector["a"])
for vector in vectors("lightautoml"):
    seed("requests", {"texts": vector.get("texts", [])})
for vector in vectors("clgen"):
    kind, given = vector["kind"].removeprefix("legacy_raw_"), vector["input"]
    config = given.get("config_text") or json.dumps(given.get("config"))
    ids = "".join(f', "{name}": "a"' for name in given if name.endswith("_id"))
    seed("requests", f'{{"{kind}": {config}{ids}}}')

for line in (VECTORS / "ids.jsonl").read_text().splitlines():
    seed("rules", json.loads(line)["request"])
request = {"corpus": {"content_id": "a"}, "model": {"epochs": 1, "a": [{"b": "${c}"}], "c": 1.0}}
for path in (VECTORS / "../../src/profiles").glob("*.json"):
    seed("rules", {**request, "profile": path.stem})
    seed("rules", {**request, "profile": "team", "team": json.loads(path.read_text())})

for line in (SOURCE / "tests/api/export-1.jsonl").read_text().splitlines():
    seed("export", line)
for text in ["a.b<1e-3", "/a~1b/0 != None", 'a="%C3%A9"', "metrics.loss>=.5", "budget.epochs=[1]"]:
    seed("query", text)
seed("query", "2027-01-31T09:30:00.25+01:00")
