"""Checks the pages named, or else the README and all of docs/."""

import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.suite import SOURCE, private_server, program_in, supervise

from . import session
from .page import Page
from .usage import Usage

PROGRAM = program_in(
    "EXPID_RELEASE_PROGRAM" if "EXPID_RELEASE_PROGRAM" in os.environ else "EXPID_PROGRAM"
)
REGISTRY = Path("empty")
USAGE = Usage(PROGRAM)
CODE = ("clients/python/expid", "deploy", "docker", "examples", "openapi", "scripts", "sql", "src")
NOT_READ = ("migrations", "__pycache__")


def faults_of(path):
    page = Page(path)
    faults = [*page.faults, *page.broken_links(SOURCE)]
    faults += session.run(page, PROGRAM, REGISTRY)
    scripts = [(b.line, b.text) for b in page.blocks if b.excuse and b.language != "python"]
    scripts += [(line, " ".join(text.split())) for line, text in page.find(r"`(expid\s[^`]+)`")]
    faults += [(line, fault) for line, script in scripts for fault in USAGE.faults(script)]
    if path.name == "cli.md":
        faults += [(1, f"`{name}` is not listed") for name in USAGE.unlisted(page.prose)]
    return sorted(faults)


def check(path):
    return [f"{path}:{line}: {fault}" for line, fault in faults_of(path)]


def check_faulty(path):
    """The checks can fail: each line that follows `Wrong:` is reported, and no other."""
    lines = path.read_text().splitlines()
    expected = [number + 1 for number, line in enumerate(lines, 1) if line.endswith("Wrong:")]
    faults = faults_of(path)
    found = [line for line, _ in faults]
    return [] if found == expected else [f"{path}: wanted faults at {expected}, not {faults}"]


def check_mentions(directory):
    """The pages that code names must be there. A released migration cannot be edited."""
    files = (p for p in directory.rglob("*") if p.is_file() and p.parent.name not in NOT_READ)
    return [
        f"{path}: {page}: no such page"
        for path in files
        for page in re.findall(r"\bdocs/[a-z/-]+\.md", path.read_text(errors="replace"))
        if not (SOURCE / page).exists()
    ]


def main(pages):
    jobs = [(check, path) for path in pages] or [
        *((check, path) for path in [SOURCE / "README.md", *sorted(SOURCE.glob("docs/**/*.md"))]),
        (check_faulty, SOURCE / "tests/docs/faulty.md"),
        *((check_mentions, SOURCE / name) for name in CODE),
    ]
    with private_server(PROGRAM, REGISTRY):
        pass
    with ThreadPoolExecutor(3) as pool:
        reports = list(pool.map(lambda job: job[0](job[1]), jobs))
    failed = [report for report in reports if report]
    for report in failed:
        print(*report, sep="\n")
    print(f"{len(reports) - len(failed)} passed, {len(failed)} failed")
    return bool(failed)


named = [Path(name).resolve() for name in sys.argv[1:]]
supervise(lambda: main(named), seconds=900)
