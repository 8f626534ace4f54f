"""What `ignore=` keeps out of the parts of a launch that are in no ID.

The rule lives in the service. A config file, a stage's code and the variables behind a label are
counted here in the client, so each is shown to the service as if it were a model's config.
"""

import copy
import logging
from collections.abc import Iterable
from typing import Any

from .client import Client
from .errors import ConfigError, Error, Unavailable
from .inputs.config_files import Field, digest_of, field_at
from .replies import Identity, Object

log = logging.getLogger("expid")

_HOST = "network:"


def names_in(ignore: object) -> list[str]:
    """The names and pointers in `ignore=`. The trainers' `ignore=` may hold objects too."""
    return [each for each in as_list(ignore) if isinstance(each, str)]


def as_list(ignore: object) -> list[object]:
    if isinstance(ignore, str) or not isinstance(ignore, Iterable | None):
        raise ConfigError('ignore takes a list, as in ignore=["log_every"]')
    return list(ignore or ())


def holder_of(config: Any, field: Field) -> Any:
    """The mapping or list that holds a field."""
    for key in field[:-1]:
        config = config[int(key) if isinstance(config, list) else key]
    return config


class Ignored:
    def __init__(self, client: Client, ignore: Iterable[object] | None) -> None:
        self._client = client
        self.names = names_in(given := as_list(ignore))
        if len(self.names) < len(given):
            raise ConfigError("ignore takes the names or pointers of fields, as strings")
        # These name inputs and no fields, so the service is not told of them.
        self.hosts = {it.removeprefix(_HOST) for it in self.names if it.startswith(_HOST)}
        self.names = [it for it in self.names if not it.startswith(_HOST)]

    def _ask(self, config: Object) -> Identity:
        launched = {"code": "any"} | config
        return self._client.ids(launched, corpus={"content_id": "any"}, ignore=self.names)

    def without(self, config: Any) -> Any:
        """A copy without the ignored fields. If the service refuses it, all of it counts."""
        if not self.names or not isinstance(config, dict):
            return config
        try:
            taken = self._ask(config)["taken"]
        except Unavailable:
            raise
        except Error:
            return config
        config = copy.deepcopy(config)
        for each in reversed(taken):
            if each["rule"] == "ignore":
                field = field_at(each["pointer"])[1:]
                holder = holder_of(config, field)
                del holder[int(field[-1]) if isinstance(holder, list) else field[-1]]
        return config

    def variables(self, names: Iterable[str]) -> set[str]:
        """Those of the environment's variables that are ignored."""
        if not (code := {f"${name}": digest_of(name) for name in names}):
            return set()
        return {key[1:] for key in code.keys() - self.without({"code": code})["code"].keys()}

    def recipe(self, code: str | Object) -> object:
        """A stage's code, as it counts. As in an ID, the list of what is ignored counts too."""
        if not self.names:
            return code
        entries = {code: "label"} if isinstance(code, str) else code
        return [self.without({"code": entries}), sorted(set(self.names))]

    def warn(self, config: Object) -> None:
        """Tells of the names that keep nothing out of `config`."""
        for warning in self._ask(config)["warnings"] if self.names else ():
            if warning["code"] == "not_ignored":
                log.warning("expid: %s: %s", warning["pointer"], warning["detail"])
