"""Answers the command line: one JSON object on standard input, and one on standard output.

The question may have `parts` (as `--code` gives them), `paths` (files to digest), `root`,
`output_dir` and `cache`. Or it has one of `collect`, `reproduce` and `lines`, which concern
provenance. Or it has `lookups` and `fields`, for lookups.py. Or it has `installed`, the name of a
file to find on the import path. A refusal is `{"error": "..."}`.
"""

import json
import os
import sys
from typing import Any

from .program import SourceError, read_program
from .summary import code_digest


def answer_on_provenance(question: dict[str, Any]) -> Any:
    """Each module is imported only when needed, since most launches need none of them."""
    from .provenance import Launch, as_unicode, collect, trackers_in_variables

    if "reproduce" in question:
        from .reproduce import reproduce

        return as_unicode(reproduce(question["reproduce"]))
    if "lines" in question:
        from .lines import changed_lines

        return changed_lines(question["lines"])
    record, problems = collect(Launch(**question["collect"], trackers=trackers_in_variables()))
    return {"record": record, "problems": as_unicode(problems)}


def answer(question: dict[str, Any]) -> Any:
    if question.keys() & {"collect", "reproduce", "lines"}:
        return answer_on_provenance(question)
    if "lookups" in question:
        from .lookups import handed_on

        return {"handed_on": handed_on(question["lookups"], question["fields"])}
    if "installed" in question:
        paths = (os.path.join(it, question["installed"]) for it in sys.path)
        return {"path": next(filter(os.path.isfile, paths), None)}
    cache = question.get("cache")
    reply: dict[str, Any] = {
        "digests": {path: code_digest(path, cache) for path in question.get("paths", ())}
    }
    if "parts" in question:
        program = read_program(
            question["parts"], question.get("root"), question.get("output_dir"), cache
        )
        files, directories = program.named_paths()
        reply |= {
            "root": program.root,
            "code": program.code(program.variables(os.environ)),
            "files": program.files,
            "variables": sorted(program.variable_names),
            "all_variables": program.reads_any_variable,
            "named": files,
            "named_directories": directories,
        }
    return reply


try:
    json.dump(answer(json.load(sys.stdin.buffer)), sys.stdout)
except SourceError as error:
    json.dump({"error": str(error)}, sys.stdout)
