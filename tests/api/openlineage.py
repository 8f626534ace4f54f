"""Validates JSON Lines of run events against OpenLineage's schemas, with formats checked.

Usage: openlineage.py SCHEMA_DIRECTORY EVENTS
"""

import json
import re
import sys
from datetime import datetime
from pathlib import Path

from jsonschema import Draft202012Validator, FormatChecker, RefResolver

# Naming a format fails if its checker is missing, as that of uri is without rfc3987.
formats = FormatChecker(["uri", "uuid"])


@formats.checks("date-time", raises=ValueError)
def is_date_time(text):
    """Debian has no package of the checker that jsonschema would use."""
    form = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)"
    return re.fullmatch(form, text, re.ASCII) and datetime.fromisoformat(text)


class LocalResolver(RefResolver):
    def resolve_remote(self, uri):
        raise LookupError(f"there is no copy of {uri}")


def facets(event):
    for holder in [event["run"], event["job"], *event["inputs"], *event["outputs"]]:
        yield from holder.get("facets", {}).values()


def main(directory, events):
    schemas = [json.loads(path.read_text()) for path in Path(directory).rglob("*.json")]
    store = {schema["$id"]: schema for schema in schemas if "$id" in schema}
    core = json.loads(Path(directory, "OpenLineage.json").read_text())["$id"]

    def faults(value, url):
        resolver = LocalResolver("", {}, store)
        validator = Draft202012Validator({"$ref": url}, resolver, formats)
        return [error.message for error in validator.iter_errors(value)]

    found = []
    for event in map(json.loads, Path(events).read_text().splitlines()):
        found += faults(event, f"{core}#/$defs/RunEvent")
        for facet in facets(event):
            found += faults(facet, facet["_schemaURL"])
    print(*found, sep="\n")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
