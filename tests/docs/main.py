"""Checks the pages named, or else the README and all of docs/."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import session
from page import Page
from usage import Usage

SOURCE = Path(__file__).resolve().parents[2]
PROGRAM = os.path.abspath(os.environ.get("EXPID_RELEASE_PROGRAM") or os.environ["EXPID_PROGRAM"])
USAGE = Usage(PROGRAM)


def faults_of(path, registry):
    page = Page(path)
    faults = [*page.faults, *page.broken_links(SOURCE)]
    faults += session.run(page, SOURCE, PROGRAM, registry)
    scripts = [(b.line, b.text) for b in page.blocks if b.excuse and b.language != "python"]
    scripts += [(line, " ".join(text.split())) for line, text in page.find(r"`(expid\s[^`]+)`")]
    faults += [(line, fault) for line, script in scripts for fault in USAGE.faults(script)]
    if path.name == "cli.md":
        faults += [(1, f"`{name}` is not listed") for name in USAGE.unlisted(page.prose)]
    return sorted(faults)


def check(path, registry):
    return [f"{path}:{line}: {fault}" for line, fault in faults_of(path, registry)]


def check_faulty(path, registry):
    """The checks can fail: each line that follows `Wrong:` is reported, and no other."""
    lines = path.read_text().splitlines()
    expected = [number + 1 for number, line in enumerate(lines, 1) if line.endswith("Wrong:")]
    faults = faults_of(path, registry)
    found = [line for line, _ in faults]
    return [] if found == expected else [f"{path}: wanted faults at {expected}, not {faults}"]


def main():
    jobs = [(check, Path(name)) for name in sys.argv[1:]] or [
        *((check, path) for path in [*SOURCE.glob("README.md"), *sorted(SOURCE.glob("docs/*.md"))]),
        (check_faulty, SOURCE / "tests/docs/faulty.md"),
    ]
    with session.empty_registry(PROGRAM) as registry, ThreadPoolExecutor(3) as pool:
        reports = list(pool.map(lambda job: job[0](job[1], registry), jobs))
    failed = [report for report in reports if report]
    for report in failed:
        print(*report, sep="\n")
    print(f"{len(reports) - len(failed)} passed, {len(failed)} failed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
