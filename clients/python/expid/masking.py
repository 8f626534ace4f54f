"""Keeps credentials out of a journal.

The rules for secrets live in the service, which a journal is written without. So whatever may be a
credential is replaced by its digest. Where the service removes or digests that field too, the ID is
the same. Where it does not, the ID differs from that of the same launch online, which costs a miss.
"""

import hashlib
import re
from typing import Any

_ALWAYS = (
    "password|passwd|passphrase|pwd|secret|credentials?|authorization|apikey|cookie|webhook|dsn|"
    "connection_string|(api|access|account|private|auth|session|hf|hub|wandb)_?(key|token)"
)
_SECRET_NAME = re.compile(rf"(^|_)({_ALWAYS})(_|$)")
_DOUBTFUL_NAME = re.compile(r"(^|_)(key|token|auth|pass|pat|sig|signature)s?$")
_PLAIN_VALUE = re.compile(r"[a-z_]{0,15}|\W{0,4}|<.*>|\[.*\]")  # a column, or a vocabulary's token
_DIGEST = re.compile(r"([a-z]+-)?sha256:[0-9a-f]{64}")
_IN_TEXT = re.compile(
    r"://[^/\s]*:[^/\s]*@|https?://[^/\s]*@|[?&](token|key|sig|signature|x-amz-|x-goog-)"
    rf"|({_ALWAYS})s?[=:]|--[\w-]*({_ALWAYS}|key|token)[= ]|\bbearer |-----BEGIN"
    r"|\b(hf_|sk-|gh[opsu]_|github_pat_|glpat-|xox[abpr]-|AKIA|AIza|eyJ)[\w-]{16}"
    r"|://(hooks\.|[^\s]*/webhooks?/)",
    re.IGNORECASE,
)


def has_credential(text: str) -> bool:
    return bool(_IN_TEXT.search(text) or _IN_TEXT.search(text.replace("-", "_")))


def _digest(text: str) -> str:
    return "sha256:" + hashlib.sha256(text.encode(errors="replace")).hexdigest()


def masked_text(text: str) -> str:
    return _digest(text) if has_credential(text) else text


def _is_secret(name: object, value: object) -> bool:
    if not isinstance(name, str):
        return False
    folded = re.sub(r"\W", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name)).lower()
    is_plain = not isinstance(value, str) or _PLAIN_VALUE.fullmatch(value)
    return bool(_SECRET_NAME.search(folded) or (_DOUBTFUL_NAME.search(folded) and not is_plain))


def masked(value: Any, is_secret: bool = False) -> Any:
    """A copy of a config. A string goes by its key, by the word before it, or by its `name`."""
    if isinstance(value, dict):
        name = value.get("name", value.get("key"))
        return {
            masked_text(key): masked(
                it, is_secret or _is_secret(key, it) or (key == "value" and _is_secret(name, it))
            )
            for key, it in value.items()
        }
    if isinstance(value, list):
        pairs = zip([None, *value], value, strict=False)
        return [
            masked(it, is_secret or (_is_option(word) and _is_secret(word, it)))
            for word, it in pairs
        ]
    if not isinstance(value, str) or value in ("", "label") or _DIGEST.fullmatch(value):
        return value
    return _digest(value) if is_secret else masked_text(value)


def _is_option(word: object) -> bool:
    """Or the name of a variable, as in a list of pairs."""
    return isinstance(word, str) and (word.startswith("-") or word.isupper()) and "=" not in word


def masked_record(body: dict[str, Any]) -> dict[str, Any]:
    """An input that cannot be written down is replaced by one that matches nothing."""
    safe: dict[str, Any] = body | {name: masked_text(it) for name, it in body.items() if isinstance(it, str)}
    for name in safe.keys() & {"metrics", "fingerprints"}:
        safe[name] = {masked_text(key): it for key, it in safe[name].items()}
    if inputs := safe.get("inputs"):
        safe["inputs"] = {k: v for k, v in inputs.items() if not has_credential(f"{k} {v}")}
        if len(safe["inputs"]) < len(inputs):
            safe["inputs"]["unseen:a name with a credential"] = "changed"
    return safe
