"""Later releases, built from a copy of the tree with other SQL and one more built-in profile."""

import json
import re
import shutil
import subprocess
from pathlib import Path

from support.suite import SOURCE

NEW_PROFILE = "newcomer"
NEW_WORDS = "no node at all has the ID"

# Every table gains a column, so that the older code meets whatever an additive migration may do.
ADDITIVE = """
DO $$ DECLARE
    it regclass;
BEGIN
    FOR it IN SELECT oid FROM pg_class
              WHERE relkind = 'r' AND relnamespace = to_regnamespace(current_schema()) LOOP
        EXECUTE format('ALTER TABLE %s ADD added_later integer NOT NULL DEFAULT 7', it);
    END LOOP;
END $$;
CREATE TABLE made_later (id bigint PRIMARY KEY);
"""
BREAKING = "CALL retire_versions_before({version}); ALTER TABLE result DROP added_later;"


class Tree:
    """The objects of the optimized build come along, so only the compiled-in files are redone."""

    def __init__(self, program):
        self.root = Path("tree").resolve()
        self.build = self.root / Path(program).parent.relative_to(SOURCE)
        left_out = {".git", "build", "node_modules"}
        self.build.parent.mkdir(parents=True)
        sources = [path for path in SOURCE.iterdir() if path.name not in left_out]
        subprocess.run(["cp", "-a", *sources, self.root], check=True)
        subprocess.run(["cp", "-a", Path(program).parent, self.build], check=True)

        listed = re.search(r"^ASSETS = ((.*\\\n)*.*)", self.read("src/sources.am"), re.MULTILINE)
        self.assets = listed[1].replace("\\", " ").split()
        self.version = max(int(path.name[:4]) for path in self.root.glob("sql/migrations/0*"))

    def read(self, path):
        return (self.root / path).read_text()

    def write(self, path, text):
        (self.root / path).write_text(text)
        self.assets += [path] if path not in self.assets else []

    def release(self, name, migration):
        """Gives the program."""
        self.version += 1
        self.write(
            f"sql/migrations/{self.version:04}_{name}.sql", migration.format(version=self.version)
        )
        make = ["make", "--silent", "-C", self.build, f"ASSETS={' '.join(self.assets)}", "expid"]
        subprocess.run(make, check=True, stdout=subprocess.DEVNULL)
        return shutil.copy(self.build / "expid", self.root.parent / f"expid-{name}")

    def additive_release(self):
        path = "sql/code/070_registration.sql"
        changed = self.read(path).replace("no node has the ID", NEW_WORDS)
        assert NEW_WORDS in changed
        self.write(path, changed)
        profile = {"kinds": {"model": {"clear": ["/size"]}}}
        self.write(f"src/profiles/{NEW_PROFILE}.json", json.dumps(profile))
        return self.release("additive", ADDITIVE)

    def breaking_release(self):
        return self.release("breaking", BREAKING)
