"""The stages above a launch, and which of their outputs serves it.

A stage's ID says nothing of its code, so it may have outputs of several versions. The one that
serves is the one whose inputs match this launcher's files. What is made from it records a digest
of its bytes. So a stage that is rebuilt with other bytes keeps none of its models, and one that is
rebuilt with the same bytes keeps them all.
"""

import contextlib
import dataclasses
import hashlib
import json
import os
import time
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from ..client import Client
from ..content import cache_directory, content_id
from ..digests import replace_file
from ..errors import Error, NotFound
from ..locations import choose, digest_if_seen, is_content_id, is_present
from ..offers import POLL
from ..replies import Next, Output
from ..storage import is_in_store
from .events import ABSENT
from .names import Project, split
from .objects import Objects

Digests = dict[str, str | None]

NOT_STAGES = ("corpus", "model", "run", "checkpoint")


def ask_until_checked(
    ask: Callable[[Digests], Next], digest: Callable[[list[str]], Digests]
) -> Next:
    """Asks, digests the inputs that the service wants to know, and asks again."""
    known: Digests = {}
    while names := (verdict := ask(known)).get("check"):
        if known.keys() >= set(names):
            raise Error(f"the service asks again for the input {names[0]!r}")
        known |= digest(names)
    return verdict


def _recipe_file(root: str, stage: str) -> Path:
    key = hashlib.sha256(os.fsencode(f"{root}\0{stage}")).hexdigest()
    return cache_directory() / "recipes" / key


def keep_recipe(root: str, stage: str, recipe: str) -> None:
    """Tells the consumers in this project which version of a stage was launched last."""
    with contextlib.suppress(OSError):
        replace_file(_recipe_file(root, stage), recipe.encode())


def _kept_recipe(root: str, stage: str) -> str | None:
    try:
        return _recipe_file(root, stage).read_text().strip()
    except (OSError, ValueError):
        return None


class Outputs(dict[str, Output | None]):
    """The output of each stage, by its kind or role. Taking one makes it an input."""

    def __init__(self, outputs: Mapping[str, Output | None]) -> None:
        super().__init__(outputs)
        self.problems: dict[str, str] = {}  # why a stage has no output that serves
        self.gone: dict[str, str] = {}  # which is no problem for a launch that is done
        self.is_needed = True
        self.used: set[str] = set()

    def use(self, name: str) -> None:
        if name in self.problems:
            raise Error(self.problems[name])
        self.used.add(name)

    def __getitem__(self, name: str) -> Output | None:
        output = super().__getitem__(name)
        if self.is_needed and name in self.gone:
            raise Error(f"{self.gone[name]}; launch that stage again")
        self.use(name)
        return output

    def uri(self, name: str) -> str:
        """Where a stage's output lies. It is an error if the stage has none."""
        if not (output := self.get(name)):
            raise Error(f"the stage {name} has no output; launch that stage first")
        return str(output["uri"])

    def get(self, name: str, default: Any = None, /) -> Any:
        try:
            return self[name]
        except KeyError:
            return default


class Upstream:
    def __init__(self, client: Client, project: Project) -> None:
        self._client, self._project = client, project
        self._verdicts: dict[str, Next] = {}
        self._digests: dict[str, str | None] = {}
        self._noted: dict[str, Output | None] = {}

    def forget(self) -> None:
        """After a wait, the stages may have other outputs."""
        self._verdicts.clear()
        self._digests.clear()
        self._noted.clear()

    def has_output(self, stage: str) -> bool:
        return any(not (it["missing"] or it["invalid"]) for it in self._client.outputs(stage))

    def verdict(self, stage: str, wait: float = 0) -> Next:
        if wait or stage not in self._verdicts:
            self._verdicts[stage] = self._find(stage, wait)
        return self._verdicts[stage]

    def _find(self, stage: str, wait: float) -> Next:
        """Prefers an output that we can read. Without one, the first stands, since what was made
        from an output stays done when the output has been deleted."""
        verdict = first = self._ask(stage, None, wait)
        unseen: list[str] = []
        while verdict["action"] == "done" and (output := verdict.get("output")):
            choice = choose(output)
            if choice.uri:
                output["uri"] = choice.uri
                return verdict
            if set(choice.unseen) <= set(unseen):
                break
            unseen += choice.unseen
            verdict = self._ask(stage, unseen, 0)
        if unseen and verdict["action"] == "wait":  # Somebody is making it again.
            time.sleep(min(wait, POLL))
            return verdict
        return first

    def _ask(self, stage: str, unseen: list[str] | None, wait: float) -> Next:
        return ask_until_checked(
            lambda known: self._client.next(stage, inputs=known, unseen=unseen, wait=wait),
            self._as_consumer,
        )

    def output(self, stage: str) -> Output | None:
        verdict = self.verdict(stage)
        if verdict["action"] == "done":
            return verdict.get("output")
        if stage not in self._noted:  # A record asks again, and must not wait for the service.
            self._noted[stage] = self._last_made(stage)
        return self._noted[stage]

    def keep_last_made(self, output: Output) -> None:
        """Notes an output, and its inputs as the stage has left them.

        A stage that changes one of its own inputs, such as a cache, is not done at its next launch.
        Its consumers must still be able to use what it has just made.
        """
        note = {"id": output["id"], "left": self._as_consumer(output["inputs"] or ())}
        with contextlib.suppress(OSError):
            replace_file(self._note_file(output["node"]), json.dumps(note).encode())

    def _note_file(self, stage: str) -> Path:
        return _recipe_file(self._project.root, stage).with_suffix(".json")

    def _last_made(self, stage: str) -> Output | None:
        try:
            note = json.loads(self._note_file(stage).read_bytes())
            output = self._client.output(note["id"])
        except (OSError, ValueError, NotFound):
            return None
        output["uri"] = choose(output).uri or output["uri"]
        is_valid = not (output["missing"] or output["invalid"])
        return output if is_valid and self._as_consumer(note["left"]) == note["left"] else None

    def digest(self, stage: str) -> str | None:
        """The digest of the input `output:STAGE`."""
        if stage not in self._digests:
            self._digests[stage] = None  # for a record that names its own stage
            self._digests[stage] = output_digest(self.output(stage))
        return self._digests[stage]

    def _as_consumer(self, names: Collection[str]) -> Digests:
        """Outside git, `expid run` takes its working directory for the project's root."""
        for root in (self._project.root, self._project.directory):
            project = dataclasses.replace(self._project, root=root)
            digests = {name: self._digest_for_stage(name, project) for name in names}
            code = [digest for name, digest in digests.items() if split(name)[0] == "code"]
            if not code or any(digest != ABSENT for digest in code):
                return digests
        return dict.fromkeys(names)  # The stage's code is in another project.

    def _digest_for_stage(self, name: str, project: Project) -> str | None:
        if is_in_store(name):
            return Objects().digest(name)
        match split(name):
            case kind, _ if kind in ("", "code", "link") or kind.startswith("$"):
                return project.digest(name)
            case "recipe", stage:
                return _kept_recipe(project.root, stage)
            case "output", stage:
                return self.digest(stage)
        return None  # it tells of the stage's own launch, as its working directory does


def output_digest(output: Output | None) -> str:
    if not output:
        return ABSENT
    if os.path.isabs(output["uri"]) and is_present(output["uri"]):
        return content_id(output["uri"])
    if is_in_store(output["uri"]) and is_content_id(output["digest"]):
        return digest_if_seen(output["uri"]) or str(output["digest"])
    return output["digest"] or output["id"]
