"""Checks a transcript of calls, and the document's own examples, against an OpenAPI document.

Usage: conformance.py DOCUMENT TRANSCRIPT [--complete]

With --complete, each operation must have succeeded at least once.
"""

import json
import re
import sys
from urllib.parse import parse_qs, urlsplit

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match


def inlined(value, document):
    """Replaces each $ref, none of which is circular, by what it refers to."""
    if isinstance(value, list):
        return [inlined(item, document) for item in value]
    if not isinstance(value, dict):
        return value
    if "$ref" not in value:
        return {key: inlined(member, document) for key, member in value.items()}
    target = document
    for key in value["$ref"].split("/")[1:]:
        target = target[key]
    return inlined(target, document)


def departures(what, value, schema):
    error = best_match(Draft202012Validator(schema).iter_errors(value))
    if error:
        place = "".join(f"/{key}" for key in error.absolute_path)
        yield f"{what}{place}: {error.message[:300]}"


def check_schemas(value, place=""):
    if isinstance(value, list):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return
    if place.endswith("/schema"):
        yield from departures(place, value, Draft202012Validator.META_SCHEMA)
    for example in value.get("examples", []):
        yield from departures(f"{place}/examples", example, value)
    for key, member in value.items():
        yield from check_schemas(member, f"{place}/{key}")


def not_strict(literal):
    raise ValueError(f"{literal} is not JSON")


def check_reply(call, response):
    headers = call["headers"]
    required = [name for name, h in response.get("headers", {}).items() if h.get("required")]
    for name in ["X-Request-Id", *required]:
        if name.lower() not in headers:
            yield f"no {name} header"
    if "content" not in response:
        if call["body"]:
            yield "undocumented body"
        return
    media_type = headers.get("content-type", "").split(";")[0]
    if media_type not in response["content"]:
        yield f"undocumented media type {media_type!r}"
        return
    is_json = re.search(r"[/+]json$", media_type)
    body = json.loads(call["body"], parse_constant=not_strict) if is_json else call["body"]
    yield from departures("reply", body, response["content"][media_type]["schema"])
    if call["status"] >= 400:
        echoed = (body.get("status"), body.get("request_id"))
        if echoed != (call["status"], headers.get("x-request-id")):
            yield "the problem's status or request ID is not the reply's"


def as_read(digits):
    """The service reads an integer that a double cannot hold as text."""
    return int(digits) if abs(int(digits)) <= 2**53 else digits


def check_accepted_request(call, operation):
    documented = {parameter["name"] for parameter in operation.get("parameters", [])}
    for name in parse_qs(urlsplit(call["path"]).query).keys() - documented:
        yield f"undocumented parameter {name}"
    try:
        body = json.loads(call["sent"] or "", parse_constant=str, parse_int=as_read)
    except ValueError:
        return  # none, YAML, or too long for the transcript
    content = operation.get("requestBody", {}).get("content")
    yield from departures(
        "request", body, content["application/json"]["schema"] if content else False
    )


def check_call(call, operation):
    status = str(call["status"])
    responses = operation["responses"]
    # A conflict has its own entry, so that the document tells which calls can meet one.
    response = responses.get(status) or (status != "409" and responses.get(f"{status[0]}XX"))
    if not response:
        yield "undocumented status"
        return
    yield from check_reply(call, response)
    if call["status"] < 300:
        yield from check_accepted_request(call, operation)


def check_transcript(document, calls, complete):
    operations = {
        f"{method.upper()} {path}": operation
        for path, item in document["paths"].items()
        for method, operation in item.items()
        if method != "parameters"
    }
    patterns = {name: re.compile(re.sub(r"{\w+}", "[^/]+", name)) for name in operations}
    no_operation = {"responses": {"4XX": document["components"]["responses"]["Refused"]}}
    unused = set(operations)
    for call in calls:
        if call["method"] == "OPTIONS":
            continue  # a browser's question about CORS is no operation
        line = f"{call['method']} {urlsplit(call['path']).path}"
        name = next((name for name in patterns if patterns[name].fullmatch(line)), line)
        for fault in check_call(call, operations.get(name, no_operation)):
            yield f"{name} {call['status']}: {fault}"
        if call["status"] < 300:
            unused.discard(name)
    if complete:
        yield from (f"{name} never succeeded" for name in unused)


def main(document_path, transcript_path, *flags):
    with open(document_path, encoding="utf-8") as file:
        source = json.load(file)
    document = inlined(source, source)
    with open(transcript_path, encoding="utf-8") as file:
        faults = set(check_transcript(document, map(json.loads, file), "--complete" in flags))
    faults.update(check_schemas(document))
    print(*sorted(faults)[:60], sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
