"""Claims a stage, holds it while its output is made, and records that output."""

import copy
import logging
from collections.abc import Callable, Mapping
from typing import Any, Self, Unpack

from . import flow
from .attempt import Attempt, Terms, check_names, tell_of_verdict, written
from .calls import Config, given
from .configs import plain, types_in
from .content import AnyPath
from .drafts import draft_output
from .errors import ConfigError
from .ignored import holder_of
from .inputs.config_files import digest_of, field_at
from .inputs.earlier import earlier
from .inputs.modules import find_code
from .inputs.names import relative_name
from .inputs.upstream import NOT_STAGES, keep_recipe
from .locations import Choice, attempt_directory_of, choose, digest_if_seen, is_overwritten
from .offers import ask_until_readable
from .offline import is_offline
from .options import Facts
from .ranks import Ranks
from .replies import Next, Node, Object, Output, Stored
from .skipped import StageDraws

log = logging.getLogger("expid")

# Where a corpus config keeps the fields of each stage. The service splits it by these names.
_SECTIONS = {"preprocessed": "preprocessing", "encoded": "encoder"}


class StageOptions(Terms, total=False):
    """What places a stage that is given by its kind."""

    corpus: Config
    profile: str | None
    parents: Mapping[str, str] | None


class Stage(Attempt):
    """One launcher's turn at making a stage's output. `stage` makes one."""

    def __init__(
        self,
        node: str,
        config: Config,
        options: StageOptions,
        output_dir: AnyPath | None,
        exists: Callable[[str], bool] | None,
    ) -> None:
        check_names(options, StageOptions)
        if is_offline():
            raise ConfigError("a stage needs the service, and EXPID_OFFLINE is set")
        super().__init__(options, output_dir, Ranks())
        self.node = node  # its ID, once the block is entered
        self.corpus: Object | None = None  # the corpus config, with this stage's fields in it
        self.output: Output | None = None
        self._given = node
        self._config = config
        self._options = options
        self._exists = exists
        self._given_configs |= {"config": config, "corpus": options.get("corpus")}

    def _corpus_stage(self, kind: str, config: Object | None) -> str:
        options, section = self._options, _SECTIONS[kind]
        if "corpus" not in options or options.get("parents"):
            raise ConfigError(f"a {kind} stage takes corpus=, and no parents=")
        corpus = self.client.experiment(corpus=options["corpus"])["corpus"]
        if config is not None and corpus.setdefault(section, config) != config:
            raise ConfigError(f"/corpus/{section}: the stage's config gives it another value")
        request: Object = {"profile": options.get("profile"), "ignore": self._ignored.names}
        ids = self.client.register(corpus=corpus, **request)["ids"]
        # Consumers are handed this config, and so reach the same ID with no `ignore` of their own.
        self.corpus = copy.deepcopy(corpus)
        for each in self.client.ids(corpus=corpus, **request)["taken"] if request["ignore"] else ():
            if each["rule"] == "ignore":
                field = field_at(each["pointer"])[1:]
                holder_of(self.corpus, field)[field[-1]] = "<ignored>"
        if not (node := ids["encoded"] if kind == "encoded" else ids["preprocessed"]):
            raise ConfigError("a corpus that is already encoded has no preprocessed stage")
        return node

    def _find_node(self, config: Object | None) -> Node:
        options, named = self._options, self._given
        if named in _SECTIONS:
            return self.client.node(self._corpus_stage(named, config))
        if "corpus" in options:
            raise ConfigError("corpus= is for the kinds preprocessed and encoded; give parents=")
        if config is None and not options.get("parents"):
            return self.client.node(named)
        parents, profile = options.get("parents"), options.get("profile")
        return self.client.create_node(
            named, config or {}, parents=parents, profile=profile, ignore=self._ignored.names
        )

    def _find_stages(self, node: Node) -> None:
        """A parent has the name of its role. A stage further up has that of its kind."""
        above = {it["id"]: it for it in self.client.ancestors(node["id"])}
        stages = {id: it for id, it in above.items() if it["kind"] not in NOT_STAGES}
        self._stages = {role: id for role, id in node["parents"].items() if id in stages}
        self._nearest = [[role] for role in self._stages]
        for id, it in stages.items():
            if id not in self._stages.values():
                is_only = [other["kind"] for other in stages.values()].count(it["kind"]) == 1
                self._stages[it["kind"] if is_only and it["kind"] not in self._stages else id] = id

    def _prepare(self) -> None:
        client = self.client
        code = find_code(self._options.get("code"), self._output_dir)
        config = None if self._config is None else client.config(self._config, "/config")
        node = self._find_node(config)
        self.node = node["id"]
        settings = node["config"] if config is None else config
        running = code.running
        finding = flow.check(
            code.files_to_check(),
            running.root,
            None,
            config=settings,
            types=types_in(self._config),
            corpus=self.corpus,
            stage=self.node,
        )
        self._finding = finding
        self._ignored.warn({**settings, "corpus": None, "code": code.value(finding.options)})
        code.take(finding)
        configs = {"config": self._ignored.without(settings), "corpus": self.corpus}
        self._open_ledger(code, configs, {})
        self._find_stages(node)
        # Unlike a model's, a stage's code is not in its ID. It is among its output's inputs.
        self._root = root = code.counted.root
        self._code = {f"code:{relative_name(file, root)}" for file in code.counted.files}
        recipe = self._ignored.recipe(code.value(finding.options))
        self._recipe = digest_of([recipe, self._ledger.config_digest])
        self._own_inputs = {name: self._digest(name) or "changed" for name in self._code}
        self._own_inputs[f"recipe:{self.node}"] = self._recipe

    def _digest(self, name: str) -> str | None:
        return self._recipe if name == f"recipe:{self.node}" else super()._digest(name)

    def _claim(self, unseen: list[str] | None, wait: float, fresh: bool | None = None) -> Next:
        terms: dict[str, Any] = {"ttl": self._ttl, "wait": wait, "unseen": unseen, "fresh": fresh}
        return self._checked(
            lambda inputs: self.client.claim(self.node, self._holder, inputs=inputs, **terms)
        )

    def _ask(self, wait: float) -> Next:
        verdict = ask_until_readable(self.client, self._claim, self._choose, wait)
        output = verdict.get("output")
        if verdict["action"] == "done" and output and not output["input_set"]:
            verdict = self._claim(None, wait, fresh=True)
            verdict["reason"] = f"it is not known what code made output {output['id'][:8]}"
        return verdict

    def _choose(self, output: Stored, _: Next) -> Choice:
        return choose(output, self._exists, lambda uri: is_overwritten(uri, output["digest"]))

    def __enter__(self) -> Self:
        with self.own_files():
            self._prepare()
            self._draws = StageDraws(self.node, self._finding.is_seeded)
            self._acquire()
            if self.done:
                keep_recipe(self._root, self.node, self._recipe)
            elif self._upstream.has_output(self.node):
                tell_of_verdict(self.action, self.next["reason"])
        self.output = self.next.get("output") if self.done else None
        if self.output:
            earlier.of_stages.add(attempt_directory_of(self.output["uri"]))
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._finding.note_end(error is None)
        try:
            if self.output:
                with self.own_files():
                    (self._draws.put_back if self.done else self._draws.keep)(self.output["uri"])
        finally:
            super().__exit__(kind, error, traceback)

    def record(self, uri: AnyPath, **facts: Unpack[Facts]) -> Output:
        """Records where the stage's output lies, once it is whole."""
        with self.own_files():
            lease, uri = self._held(), written(uri, facts)
            if "digest" not in facts:
                facts["digest"] = digest_if_seen(uri)
            uri = self._uploaded(uri)
            self._draws.keep(uri)  # The process may be killed before the block ends.
            self._ledger.results.add(uri)
            facts["inputs"] = {**self._own_inputs, **self._inputs(), **(facts.get("inputs") or {})}
            body = plain(given({"uri": uri, **facts}))
            draft = draft_output(body, lease.id) | {"node": self.node}
            output: Output = lease.record("/v1/nodes/{}/outputs", draft, body)
            self.output = output
            earlier.of_stages.add(attempt_directory_of(uri))
            self._link_trackers()
            keep_recipe(self._root, self.node, self._recipe)
            self._upstream.keep_last_made(output)
        return output

    def _before_end(self) -> None:
        if self.output:
            self._upstream.keep_last_made(self.output)


def stage(
    node: str,
    config: Config = None,
    *,
    output_dir: AnyPath | None = "runs",
    exists: Callable[[str], bool] | None = None,
    **options: Unpack[StageOptions],
) -> Stage:
    """As `launch`, for the output of a stage. `node` is its ID, or its kind:

    expid.stage("preprocessed", {"lower": True}, corpus=content_id)
    expid.stage("encoded", {"vocab": 500}, corpus=cleaning.corpus)
    expid.stage("evaluation", {"split": "test"}, parents={"model": run.result["id"]})
    """
    return Stage(node, config, options, output_dir, exists)
