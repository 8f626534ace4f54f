"""Seeded requests for every operation of the OpenAPI document, valid and not.

No reply may be a 5xx or depart from the document, and no body that breaks its schema is accepted.
"""

import argparse
import json
import random
import re
from collections import Counter, defaultdict
from urllib.parse import quote, urlencode

from support.suite import SOURCE, program_in, supervise

from api import conformance

from .service import serve

ODD_TEXTS = ["", " ", "\0", "a\0b", "'; --", "%", "\\", '"', "é😀", "\n", "${a}", "{a,b}", "NULL"]
ODD_TEXTS += ["../..", "-1", "1e999", "nan", "0" * 64, "x" * 300, "x" * 5000, "9" * 30, "a:b", "/"]
ODD_NUMBERS = [0, -1, 0.5, 1e-320, 2**31, 2**53, 2**63, -(2**63), 10**30, 1e308, float("nan")]
ODD_VALUES = [None, True, [], {}, [[]], [None], {"": None}, {"a": {"b": []}}]
ODD_VALUES += ODD_TEXTS + ODD_NUMBERS

# What a schema's "string" or "object" cannot say, by the name of the member or parameter.
LIKELY = {
    "model": [{"epochs": n, "lr": lr} for n in (2, 9) for lr in (0.1, "1")]
    + [{}, {"max_steps": 9}, {"epochs": 9, "scheduler": "cosine"}],
    "config": [{}, {"lr": 1}],
    "profile": ["default", "default", "transformers", "lightning", "one"],
    "kind": ["sampler", "sampler", "model", "run", "checkpoint"],
    "uri": [f"s3://runs/{n}" for n in range(30)],
    "where": ["lr<1", "lr=0.1", "metrics.one>0", "budget.epochs!=2", "corpus.tokenizer=char"],
    "sort": ["metrics.one", "-metrics.one"],
    "best": ["metrics.one", "-metrics.one"],
    "column": ["lr", "state", "metrics.one"],
    "group_over": ["seeds", "lr"],
    "since": ["2027-01-01", "2027-02-30", "0000-01-01T00:00:00+99:00"],
    "until": ["9999-12-31T23:59:60Z"],
    "started": ["2020-01-01T00:00:00Z", "9999-12-31T23:59:59Z"],
    "ended": ["2021-01-01T00:00:00.5Z", "9999-12-31T23:59:59Z"],
    "fingerprint": ["one:two"],
    "file": ["main.js", "index.html", "dom.js"],
    "folder": ["lib"],
    "cursor": ["0", "3"],
}
PATIENCE = 5  # times as many rounds, while an operation has never succeeded
WORDS = ["one", "two", "three"]
EXPORT = SOURCE / "tests/api/export-1.jsonl"


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.ids = defaultdict(list)  # by what they name, from the replies so far
        self.ticket = "none"
        self.siblings = []  # models of one corpus, which chance alone seldom brings together

    def chance(self, probability):
        return self.random.random() < probability

    def learn(self, value, kind):
        if isinstance(value, list):
            for item in value[:5]:
                self.learn(item, kind)
        elif isinstance(value, dict):
            self.ticket = value.get("ticket", self.ticket)
            for key, member in value.items():
                self.learn(member, kind if key in ("id", "items") else key)
        elif isinstance(value, str) and re.fullmatch("[0-9a-f]{64}", value):
            self.ids[kind].append(value)

    def some_id(self, kind):
        if kind not in self.ids or self.chance(0.1):
            kind = self.random.choice(list(self.ids) or [kind])
        return self.random.choice(self.ids[kind][-8:] or ["0" * 64])

    def valid(self, schema, name):
        pick = self.random.choice
        if name == "corpus":  # A new one now and then, since most soon lie under an invalidation.
            return {"content_id": f"c{len(self.ids['run']) // 8}", "tokenizer": "char"}
        if name in LIKELY and schema.get("type") != "array" and "enum" not in schema:
            return pick(LIKELY[name])
        if "examples" in schema and self.chance(0.05 if "properties" in schema else 0.8):
            return pick(schema["examples"])
        if "anyOf" in schema:
            return self.valid(pick(schema["anyOf"]), name)
        if "enum" in schema:
            return pick(schema["enum"])
        types = schema.get("type", "object")
        match types if isinstance(types, str) else types[0]:
            case "object":
                return self.valid_object(schema)
            case "array":
                return [self.valid(schema["items"], name) for _ in range(pick([1, 1, 2, 3]))]
            case "string":
                return self.valid_text(schema, name)
            case "number" | "integer":
                return pick([1, 2, 9])
            case "boolean":
                return self.chance(0.5)
        return None

    def valid_object(self, schema):
        members = schema.get("properties")
        if members is None:
            rest = schema.get("additionalProperties")
            return {"one": self.valid(rest, "member")} if isinstance(rest, dict) else {}
        wanted = {"corpus", "model", "epoch", "base", "overrides", *schema.get("required", [])}
        names = [name for name in members if self.chance(0.95 if name in wanted else 0.2)]
        return {name: self.valid(members[name], name) for name in names}

    def valid_text(self, schema, name):
        if name == "ticket":
            return self.ticket
        names_a_node = name in ("id", "node", "under", "built_on", "ids", "from", "to")
        if names_a_node or "{64}" in schema.get("pattern", ""):
            return self.some_id({"from": "checkpoint", "deleted": "checkpoint"}.get(name, name))
        return self.random.choice(WORDS)

    def spoilt(self, value):
        """A copy with one part replaced, dropped or added."""
        if isinstance(value, list) and value and self.chance(0.8):
            return [*value[1:], self.spoilt(value[0])]
        if isinstance(value, dict) and value and self.chance(0.95):
            key = self.random.choice(list(value))
            if self.chance(0.1):
                return {name: member for name, member in value.items() if name != key}
            if self.chance(0.1):
                return {**value, self.random.choice(ODD_TEXTS): value[key]}
            return {**value, key: self.spoilt(value[key])}
        alike = {str: ODD_TEXTS, int: ODD_NUMBERS}.get(type(value), ODD_VALUES)
        return self.random.choice(alike if self.chance(0.7) else ODD_VALUES)

    def export(self):
        """An export, which is no single JSON value. Most have one line spoilt."""
        lines = EXPORT.read_text().splitlines()
        if self.chance(0.8):
            index = self.random.randrange(len(lines))
            lines[index] = json.dumps(self.spoilt(json.loads(lines[index])))
        return "".join(f"{line}\n" for line in lines).encode()

    def request(self, template, item, operation):
        """Gives the path and the body. About half are spoilt in one place."""
        parts = {"path": {}, "query": {}}
        for parameter in item.get("parameters", []) + operation.get("parameters", []):
            name, place = parameter["name"], parameter["in"]
            if place == "path" and name == "id":
                parts["path"][name] = self.some_id(template.split("/")[2].removesuffix("s"))
            elif place == "path" or self.chance(2 / (3 + len(operation["parameters"]))):
                parts[place][name] = self.valid(parameter["schema"], name)
        if schema := body_schema(operation):
            parts["body"] = self.valid(schema, "body")
        # Here `from` and `to` are not the checkpoints or nodes that they are elsewhere.
        if template.endswith(("/equivalences", "/equivalences/preview")) and schema:
            parts["body"] |= {"from": self.some_id("model"), "to": self.some_id("model")}
            if self.chance(0.3):
                old, new = self.random.sample(self.siblings, 2)
                parts["body"] = {"from": old, "to": new, "reason": "a refactoring"}
        elif template.endswith("/journal") and self.chance(0.7):  # An offline launch draws its ID.
            parts["path"]["id"] = self.some_id("run")
            parts["body"] |= {"claim": self.random.randbytes(32).hex(), "launch": {"holder": "one"}}
        elif template.endswith("/migrate"):
            parts["body"] |= {"to": self.random.choice([*WORDS, "default"])}
        if self.chance(0.5):
            place = self.random.choice([p for p in (*parts, "body") if parts.get(p)] or ["query"])
            parts[place] = self.spoilt(parts[place])

        def segment(match):
            named = parts["path"] if isinstance(parts["path"], dict) else {}
            return quote(text_of(named.get(match[1], "none")), safe="") or "none"

        query = parts["query"] if isinstance(parts["query"], dict) else {}
        pairs = [
            (name, text_of(value))
            for name, values in query.items()
            for value in (values if isinstance(values, list) else [values])
            if name != "wait"
        ]
        body = parts.get("body")
        if isinstance(body, dict):
            body = {name: member for name, member in body.items() if name != "wait"}
        return re.sub(r"{(\w+)}", segment, template) + f"?{urlencode(pairs)}".rstrip("?"), body


def text_of(value):
    return value if isinstance(value, str) else json.dumps(value)


def body_schema(operation):
    content = operation.get("requestBody", {}).get("content", {})
    return content.get("application/json", {}).get("schema")


def in_rounds(operations, rounds, statuses):
    """Replies vary with the clock, so luck decides how soon a rare success comes. It is awaited."""
    for number in range(rounds * PATIENCE):
        if number >= rounds and all(min(counts) < 300 for counts in statuses.values()):
            return
        yield from operations


def main(program, options):
    generator, faults, statuses = Generator(options.seed), {}, defaultdict(Counter)
    with serve(program, "generated") as service:
        for code in range(20):
            sibling = {"corpus": {"content_id": "siblings"}, "model": {"code": code, "epochs": 1}}
            made = service.call("POST", "/v1/experiments", sibling)
            generator.siblings.append(made["ids"]["model"])
        source = service.call("GET", "/openapi.json")
        document = conformance.inlined(source, source)
        operations = [
            (method.upper(), template, item, operation)
            for template, item in document["paths"].items()
            for method, operation in item.items()
            if method != "parameters"
        ]
        for method, template, item, operation in in_rounds(operations, options.rounds, statuses):
            path, body = generator.request(template, item, operation)
            is_import = template == "/v1/import"
            answer = service.ask(method, path, generator.export() if is_import else body)
            call = {**answer._asdict(), "path": path, "body": answer.body.decode()}
            call["sent"] = None if body is None else json.dumps(body)
            name = f"{method} {template}"
            statuses[name][answer.status] += 1
            found = list(conformance.check_call(call, operation))
            if answer.status >= 500:
                found.append(call["body"])
            for fault in found:
                example = f"{fault[:300]}\n    {path[:300]} {call['sent'] or '':.400}"
                faults.setdefault(f"{name} {answer.status} {fault[:24]}", example)
            if answer.status == 201:
                made = re.sub(r"s$", "", template.rpartition("/")[2])
                generator.learn(json.loads(answer.body), made.replace("ate", "ation"))

    for name, counts in statuses.items():
        print(name, dict(sorted(counts.items())))
        if min(counts) >= 300:
            faults[name] = "never succeeded, so its handler is hardly tested"
    for name, example in faults.items():
        print(f"FAULT {name}: {example}")
    return bool(faults)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--rounds", type=int, default=100)
arguments, path = parser.parse_args(), program_in("EXPID_PROGRAM")
supervise(lambda: main(path, arguments), seconds=120 + 3 * PATIENCE * arguments.rounds)
