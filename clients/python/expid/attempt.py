"""What runs and stages share: counting the program, claiming, and ending the attempt."""

import contextlib
import logging
import math
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypedDict

from . import storage
from .claims import Lease, default_holder
from .client import Client
from .content import AnyPath, cache_directory
from .errors import Busy, ConfigError, Error
from .handover import Handover
from .ignored import Ignored
from .inputs import spool
from .inputs.config_files import ConfigFiles, Field, leaves
from .inputs.ledger import Ledger
from .inputs.modules import Code, Parts
from .inputs.named import texts_in
from .inputs.names import Project, split
from .inputs.upstream import Digests, Outputs, Upstream, ask_until_checked
from .inputs.watcher import watcher
from .journal import send_leftovers
from .locations import is_present, size_of, uri_of
from .offline import OfflineClient, OfflineLease
from .options import Facts
from .provenance import Provenance
from .ranks import Ranks
from .replies import Action, Checkpoint, Claim, Next, Object
from .staging import Staging
from .transport import seconds_in

log = logging.getLogger("expid")

# Short, because the other ranks meanwhile sit in a collective that has a timeout of its own.
_LONGEST_POLL = 20.0

_held_here: dict[str, int] = {}  # by node, the thread that holds it and so must not wait for it


class Terms(TypedDict, total=False):
    """How to claim. `wait` is the most seconds to wait for another holder: by default, no limit."""

    code: Parts | None
    ignore: Iterable[object] | None  # names and pointers; the trainers take objects too
    client: Client | None
    holder: str | None
    ttl: float | None
    wait: float | None


def check_names(given: Mapping[str, object], accepted: Any) -> None:
    """Python does not hold keyword arguments to the TypedDict that describes them."""
    if unknown := given.keys() - accepted.__annotations__.keys():
        raise TypeError(f"unexpected argument {min(unknown)!r}")
    if missing := accepted.__required_keys__ - given.keys():
        raise TypeError(f"{min(missing)!r} is required")


def written(where: AnyPath, facts: Facts) -> str:
    """The URI of a result that is about to be recorded. Its size is added to `facts`."""
    uri = uri_of(where)
    if not is_present(uri):
        raise ConfigError(f"{uri} is absent or empty; record a result once it is written")
    if "bytes" not in facts:
        facts["bytes"] = size_of(uri)
    return uri


def tell_of_verdict(action: Action, line: str) -> None:
    """Not through logging, which a framework may have silenced or sent to a file."""
    print(f"expid: {action}: {line}", file=sys.stderr)


class Attempt:
    _tool: str | None = None  # a tool whose own reads are covered by the config; see callers.py

    def __init__(self, terms: Terms, output_dir: AnyPath | None, ranks: Ranks) -> None:
        self.client = terms.get("client") or Client()
        self._is_offline = isinstance(self.client, OfflineClient)
        self.ranks = ranks
        self._ignored = Ignored(self.client, terms.get("ignore"))
        self.next: Next
        self.outputs: Outputs
        self._holder = terms.get("holder") or default_holder()
        self._has_parents = "parents" in terms
        self._ttl = terms.get("ttl") or seconds_in("EXPID_TTL")
        self._wait = terms.get("wait")
        self._output_dir = None if output_dir is None else uri_of(output_dir)
        self._patch_dir = self._output_dir  # a trainer may have a place of its own for attempts
        self._lease: Lease | None = None
        self._staging: Staging | None = None
        self._given_configs: Object = {}  # `config` and `corpus` as the user passed them
        self._parsed: Object = {}  # config files, by path
        self._first_verdict: Next | None = None  # if it came with the registration
        self._has_sent_leftovers = False
        self._handovers: list[Handover] = []  # They hold only for the first question.
        self._own_paths: list[str] | None = None
        self._stages: dict[str, str] = {}  # the ID of each stage above, by its name in `outputs`
        self._nearest: list[list[str]] = []  # chains of those names, each with the nearest first

    @property
    def action(self) -> Action:
        return self.next["action"]

    @property
    def done(self) -> bool:
        return self.action == "done"

    @property
    def lost(self) -> bool:
        """Whether the claim is known to be lost. Only rank 0 knows."""
        return bool(self._lease and self._lease.lost)

    def check(self) -> None:
        """Raises ClaimLost if the claim is known to be lost. Cheap enough for every step."""
        if self._lease:
            self._lease.check()

    def directory_in(self, root: AnyPath) -> str:
        """A place below `root` that is this attempt's alone."""
        claim = self.next["claim"]
        if not claim:
            raise Error("this is done already, so there is nothing to write")
        if self._lease:
            self._ledger.add_output(uri_of(root))
        return os.path.join(uri_of(root), claim["node"][:12], claim["id"][:12])

    @property
    def directory(self) -> Path:
        """This attempt's own directory below `output_dir`, made when first asked for.

        If `output_dir` is a URL, this is a temporary local directory. `record` uploads from it.
        """
        if self._output_dir is None:
            raise ConfigError("output_dir is None; see directory_in")
        place = self.directory_in(self._output_dir)
        with self.own_files():
            if not storage.is_url(place):
                os.makedirs(place, exist_ok=True)
                return Path(place)
            if not self._staging or self._staging.url != place:
                staging = Staging(place)
                if self.ranks.rank == 0:
                    staging.mark()
                self._staging = staging
        return self._staging.directory

    def _final_uri(self, where: AnyPath) -> str:
        """Where something lies once it is recorded."""
        uri = uri_of(where)
        return (self._staging and self._staging.url_of(uri)) or uri

    def _uploaded(self, path: str) -> str:
        """Uploads a result if it lies in a directory that stands in for a store. Gives its URI."""
        if self._staging and self._staging.url_of(path):
            self._staging.upload(Path(path))
        return self._final_uri(path)

    def fail(self, detail: str) -> None:
        """Ends the attempt as failed, which lets another launcher go on from its checkpoints."""
        if self._lease:
            self._lease.end("failed", detail)

    def own_files(self) -> contextlib.AbstractContextManager[None]:
        """What this thread reads inside the block is not an input."""
        return watcher.paused()

    def _open_ledger(self, code: Code, configs: Object, rules: Mapping[Field, str]) -> None:
        """`rules` says what took each field out of the ID. A field begins with its config."""
        code.origins |= self._ignored.variables(code.running.variable_names)
        fields = dict(leaves(configs))
        ignored = {at for at, rule in rules.items() if rule == "ignore"}
        taken = [*rules, *(at for at in fields if any(at[:n] in ignored for n in range(len(at))))]
        cleared = {at: value for at in taken if isinstance(value := fields.pop(at, None), str)}
        places = (
            path
            for at, path in cleared.items()
            if at[0] == "model" and "dir" in at[-1] and rules.get(at) == "clear"
        )
        job_logs = os.environ.get("SUBMITIT_FOLDER", "").partition("%")[0]  # as in logs/%j
        written_to = (self._output_dir, job_logs, *places)
        outputs = [path for path in written_to if path]
        keys = [key for at in fields for key in at if not key.isidentifier()]
        variables = map(os.environ.get, code.running.variable_names)
        texts = set(texts_in([*fields.values(), *keys, *sys.argv[1:], *variables]))
        files = ConfigFiles(configs.values(), (at[1:] for at in taken), self._load_config)
        project = Project(code.counted.root, os.getcwd(), self._output_dir, self._handovers)
        self._upstream = Upstream(self.client, project)
        self._provenance = Provenance(self.client, code, configs, self._given_configs)
        self._ledger = Ledger(
            code, project, files, texts - {*cleared.values()}, outputs, self._tool
        )
        self._ledger.taken.has_parents = self._has_parents
        self._ledger.ignored_hosts = self._ignored.hosts

    def _locations_behind(self, checkpoint: Checkpoint | None) -> Iterator[str]:
        """Its own, and then those of the checkpoints that it was resumed from."""
        with contextlib.suppress(Error):
            while checkpoint:
                yield checkpoint["uri"]
                origin = checkpoint.get("from")
                checkpoint = self.client.checkpoint(origin) if origin else None

    def _load_config(self, path: str) -> Any:
        """The service parses it. The training must not wait for that, so it gets the last parse."""
        if not self._lease:
            self._parsed[path] = self._ignored.without(self.client.load(path))
        return self._parsed.get(path)

    def _digests(self, names: list[str]) -> Digests:
        return {name: self._digest(name) for name in names}

    def _digest(self, name: str) -> str | None:
        kind, rest = split(name)
        return self._upstream.digest(rest) if kind == "output" else self._ledger.digest(name)

    def _checked(self, ask: Callable[[Digests], Next]) -> Next:
        return ask_until_checked(ask, self._digests)

    def _ask(self, wait: float) -> Next:
        """Claims. `wait` is the seconds for which the service may hold back a `wait`."""
        raise NotImplementedError

    def _stage_in_the_making(self, wait: float) -> Next | None:
        self._upstream.forget()
        for stage in self._stages.values():
            if _held_here.get(stage) == threading.get_ident():
                continue
            verdict = self._upstream.verdict(stage, wait)
            if verdict["action"] == "wait":
                return verdict
        return None

    def _find_outputs(self) -> Outputs:
        """The nearest stage that has any output counts, whether or not it is seen to be used."""
        outputs = {name: self._upstream.output(stage) for name, stage in self._stages.items()}
        found = Outputs(outputs)
        for name, stage in self._stages.items():
            output, place = outputs[name], f"the stage {name} {stage[:8]}"
            if not output and self._upstream.has_output(stage):
                reason = self._upstream.verdict(stage)["reason"]
                found.problems[name] = f"{place} must be launched again first: {reason}"
            elif output and not is_present(output["uri"]):
                found.gone[name] = f"the output of {place} is gone from {output['uri']}"
        for chain in self._nearest:
            for name in chain:
                if outputs[name] or name in found.problems:
                    found.use(name)
                    break
        return found

    def _send_leftovers(self) -> None:
        """Before the first claim, whose verdict they may change."""
        if self.ranks.rank == 0 and not (self._is_offline or self._has_sent_leftovers):
            self._has_sent_leftovers = True
            send_leftovers(self.client)

    def _acquire(self) -> None:
        """Asks until the answer is not `wait`."""
        deadline = time.monotonic() + (math.inf if self._wait is None else self._wait)
        awaited = None
        self._send_leftovers()

        def step() -> tuple[Next, Outputs | None]:
            nonlocal awaited
            left = max(deadline - time.monotonic(), 0)
            wait, outputs = min(left, _LONGEST_POLL) if awaited else 0, None
            verdict: Next | None
            if self._first_verdict:  # The service has found that no stage has been begun.
                outputs, verdict = Outputs(dict.fromkeys(self._stages)), self._ask(wait)
            elif not (verdict := self._stage_in_the_making(wait)):
                outputs, verdict = self._find_outputs(), self._ask(wait)
            self._handovers.clear()
            held = verdict["held"]
            if verdict["action"] != "wait" or not held:
                log.debug("expid: %s: %s", verdict["action"], verdict["reason"])
            elif left == 0:
                raise Busy(f"{held['holder']} holds {held['node'][:12]} until {held['expires']}")
            elif awaited != held["holder"]:
                awaited = held["holder"]
                log.warning("expid: waiting for %r, which holds %.12s", awaited, held["node"])
            return verdict, outputs

        self.next, outputs = self.ranks.share(step)
        while outputs is None or self.action == "wait":
            self.next, outputs = self.ranks.share(step)
        self.outputs = outputs
        outputs.is_needed = not self.done
        if self.next["claim"] and self.ranks.rank == 0:
            self._lease = self._lease_on(self.next["claim"])
            _held_here[self.next["claim"]["node"]] = threading.get_ident()
        try:
            self._begin()
            if self._lease and (claim := self.next["claim"]):
                self._provenance.begin(claim, self._patch_dir, self.ranks.size)
        except BaseException as error:
            self.__exit__(None, error, None)
            raise

    def _lease_on(self, claim: Claim) -> Lease:
        return (OfflineLease if self._is_offline else Lease)(self.client, claim)

    def _link_trackers(self) -> None:
        if not self._held().is_behind:
            self._provenance.link_trackers()

    def _rank_spool(self, rank: int | str) -> str:
        claim = self.next["claim"]
        return os.path.join(cache_directory(), "ranks", claim["id"] if claim else "", str(rank))

    def _begin(self) -> None:
        """Starts to count what is read as this attempt's."""
        claim, offered = self.next["claim"], self.next.get("checkpoint")
        self._own_paths = [f"{offered['uri'].rstrip('/')}/"] if offered else []
        if claim:
            self._own_paths.append(f"/{claim['node'][:12]}/{claim['id'][:12]}/")
        watcher.begin(self._own_paths)
        if self._lease:
            self._ledger.results.update([offered["uri"]] if offered else [])
            self._ledger.taken.resumed = self._locations_behind(offered)
            ranks = range(1, self.ranks.size)
            self._ledger.spools = [spool.Spool(self._rank_spool(rank)) for rank in ranks]
            self._ledger.begin()
            # Now, since a stage may be rebuilt in place while this attempt runs.
            for name in self.outputs.used:
                self._upstream.digest(self._stages[name])
        elif claim and spool.create(self._rank_spool(self.ranks.rank), watcher.events):
            watcher.listeners = [*watcher.listeners, self._rank_spool(self.ranks.rank)]

    def _inputs(self) -> dict[str, str]:
        """What has entered the program so far."""
        places = {output["uri"]: name for name, output in self.outputs.items() if output}
        inputs, read = self._ledger.inputs(places)
        stages = (self._stages[name] for name in self.outputs.used | {places[uri] for uri in read})
        return inputs | {f"output:{it}": self._upstream.digest(it) or "changed" for it in stages}

    def _held(self) -> Lease:
        if not self._lease:
            raise Error("nothing is claimed: this is done already, or its block was not entered")
        return self._lease

    def _before_end(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self.own_files():
            try:
                self._end(error)
                if self._staging:
                    self._staging.upload_rest(self.ranks.rank)
            finally:
                if self._own_paths is not None:
                    watcher.end(self._own_paths)
                    self._own_paths = None

    def _end(self, error: BaseException | None) -> None:
        if not (self._lease and (claim := self.next["claim"])):
            return
        _held_here.pop(claim["node"], None)
        self._ledger.end()
        if not self._lease.is_open:
            return
        self._link_trackers()
        if self.ranks.size > 1:
            shutil.rmtree(self._rank_spool(""), ignore_errors=True)
        if error and not (isinstance(error, SystemExit) and not error.code):
            # Only the class: a message may hold a secret.
            self.fail(type(error).__name__)
            return
        try:
            self._before_end()
            self._lease.end()
        except BaseException as late:
            self.fail(type(late).__name__)
            raise
