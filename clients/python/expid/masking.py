"""Keeps credentials out of a journal.

The rules for secrets live in the service, which a journal is written without. So whatever may be a
credential is replaced by its digest. Where the service removes or digests that field too, the ID is
the same. Where it does not, the ID differs from that of the same launch online, which costs a miss.
"""

import hashlib
import re
from enum import IntEnum
from typing import Any

_ALWAYS = (
    "password|passwd|passphrase|passcode|secret|credentials|authorization|"
    "(api|access|account|private|secret|auth|session|refresh|bearer|hf|hub|github|wandb)_?(key|token)"
)
_SECRET_NAME = re.compile(rf"(^|_)({_ALWAYS}|access_key_id|pass|pwd|pw)$")
# Under these, only a value that looks random is taken for one, and a column's name is not.
_DOUBTFUL_NAME = re.compile(
    r"(^|_)((key|token|secret|password|cookie|credential)s?|auth|basic|bearer|creds|headers|jwt|pat|"
    r"sas|dsn|connection_string|conn_str|(web)?hooks?|(slack|discord)_url|signature|sshpass)(_|$)"
)
_DIGEST = re.compile(r"([a-z]+-)?sha256:[0-9a-f]{64}")
_ASSIGNMENT = re.compile(r"""(?<![\w.-])([\w.-]+)["']?[=: ]+["']?(?=([^\s"';&,]{1,200}))""")
_IN_TEXT = re.compile(
    r"://[^/\s]*:[^/\s]*@|https?://[^/\s]*@|[?&](token|key|sig|signature|x-amz-|x-goog-)"
    rf"|({_ALWAYS})s?[=:]|__\w{{0,40}}({_ALWAYS}) |-----BEGIN"
    r"|\b(hf_|sk-|gh[opsu]_|github_pat_|glpat-|xox[abpr]-|AKIA|AIza|eyJ)[\w-]{16}"
    r"|://(hooks\.|[^\s]{0,200}/webhooks?/)",
    re.IGNORECASE,
)


def has_credential(text: str) -> bool:
    if _IN_TEXT.search(text) or _IN_TEXT.search(text.replace("-", "_")):
        return True
    return any(_suspicion_of(it[1]) and _looks_random(it[2]) for it in _ASSIGNMENT.finditer(text))


def _digest(text: str) -> str:
    return "sha256:" + hashlib.sha256(text.encode(errors="replace")).hexdigest()


def masked_text(text: str) -> str:
    return _digest(text) if has_credential(text) else text


def _looks_random(text: str) -> bool:
    runs = re.findall("[A-Za-z0-9]{12,}", text)
    changes = re.findall("[A-Za-z](?=[0-9])|[0-9](?=[A-Za-z])|[a-z](?=[A-Z])", text)
    return any(len(it) >= 24 or not (it.isalpha() or it.isdigit()) for it in runs) or (
        16 <= len(text) <= 4 * len(changes)
    )


class _Suspicion(IntEnum):
    NONE = 0
    IF_RANDOM = 1
    ALWAYS = 2


def _suspicion_of(name: object) -> _Suspicion:
    if not isinstance(name, str):
        return _Suspicion.NONE
    folded = re.sub(r"\W", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name)).lower()
    if _SECRET_NAME.search(folded):
        return _Suspicion.ALWAYS
    return _Suspicion.IF_RANDOM if _DOUBTFUL_NAME.search(folded) else _Suspicion.NONE


def masked(value: Any, suspicion: _Suspicion = _Suspicion.NONE) -> Any:
    """A copy of a config. A string goes by the keys above it, the word before it, or its `name`."""
    if isinstance(value, dict):
        names = {key: key for key in value} | {"value": value.get("name", value.get("key"))}
        return {
            masked_text(key): masked(it, max(suspicion, _suspicion_of(names[key])))
            for key, it in value.items()
        }
    if isinstance(value, list):
        options = (word if _is_option(word) else None for word in [None, *value])
        pairs = zip(options, value, strict=False)
        return [masked(it, max(suspicion, _suspicion_of(option))) for option, it in pairs]
    if not isinstance(value, str) or value in ("", "label") or _DIGEST.fullmatch(value):
        return value
    is_suspect = suspicion == _Suspicion.ALWAYS or (suspicion and _looks_random(value))
    return _digest(value) if is_suspect else masked_text(value)


def _is_option(word: object) -> bool:
    """Or the name of a variable, as in a list of pairs."""
    return isinstance(word, str) and (word.startswith("-") or word.isupper()) and "=" not in word


def masked_record(body: dict[str, Any]) -> dict[str, Any]:
    """An input that cannot be written down is replaced by one that matches nothing."""
    safe: dict[str, Any] = body | {
        name: masked_text(it) for name, it in body.items() if isinstance(it, str)
    }
    for name in safe.keys() & {"metrics", "fingerprints"}:
        safe[name] = {masked_text(key): it for key, it in safe[name].items()}
    if inputs := safe.get("inputs"):
        safe["inputs"] = {k: v for k, v in inputs.items() if not any(map(has_credential, (k, v)))}
        if len(safe["inputs"]) < len(inputs):
            safe["inputs"]["unseen:a name with a credential"] = "changed"
    return safe
