"""The digest of a syntax tree.

These digests are in models' IDs, so one text must give one digest on every supported Python, now
and later. `ast.dump` does not: new versions add fields, and split f-strings differently. So the
tree is written out here, without the fields that are empty. tests/vectors/syntax.jsonl pins the
result, and a change to it makes every user's models miss.
"""

import ast
import hashlib
import json
from collections.abc import Iterator

_LAYOUT_FIELDS = {"ctx", "kind", "type_comment", "type_ignores"}
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def docstring_of(node: ast.AST) -> ast.Constant | None:
    if isinstance(node, _DOCUMENTED) and node.body and isinstance(node.body[0], ast.Expr):
        first = node.body[0].value
        if isinstance(first, ast.Constant) and isinstance(first.value, str):
            return first
    return None


def _joined(values: list[ast.expr]) -> Iterator[ast.expr | str]:
    """An f-string's parts, with adjacent text in one piece and no empty text."""
    text = ""
    for value in values:
        if isinstance(value, ast.Constant):
            text += str(value.value)
            continue
        if text:
            yield text
        text = ""
        yield value
    if text:
        yield text


def _literal(value: object) -> str:
    """`repr` depends on the version of Unicode for text, and refuses very long integers."""
    if isinstance(value, str):
        return json.dumps(value.encode("utf-8", "surrogatepass").decode("latin-1"))
    return hex(value) if type(value) is int else repr(value)


def syntax_digest(tree: ast.Module, with_docstrings: bool) -> str:
    words = []
    pending: list[object] = [tree]  # not recursion, which a long chain of operators would exhaust
    while pending:
        item = pending.pop()
        if isinstance(item, ast.AST):
            fields = dict(ast.iter_fields(item))
            if isinstance(item, ast.JoinedStr):
                fields["values"] = list(_joined(item.values))
            elif not with_docstrings and docstring_of(item):
                fields["body"] = fields["body"][1:]
            names = sorted(
                name
                for name, value in fields.items()
                if name not in _LAYOUT_FIELDS and value is not None and value != []
            )
            words.append(f"{type(item).__name__}({','.join(names)})")
            pending.extend(fields[name] for name in reversed(names))
        elif isinstance(item, list):
            words.append(f"[{len(item)}]")
            pending.extend(reversed(item))
        else:
            words.append(_literal(item))
    return "ast-sha256:" + hashlib.sha256("\n".join(words).encode()).hexdigest()
