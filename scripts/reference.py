"""Writes docs/reference.md from the source's signatures and docstrings."""

import dataclasses
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter

import scema_memory as public
from scema_memory.langgraph import ScemaStore
from scema_memory.model.filters import Filters
from scema_memory.recall.retired import Retired
from scema_memory.store.declaration import VERBS, Argument, Declaration
from scema_memory.store.erasure.erase import Erasure
from scema_memory.store.rebuild import Rebuild
from scema_memory.store.stats import Stats
from scema_memory.store.verbs import Verbs
from scema_memory.store.verify import Verification
from scema_memory.tools import Tool
from scema_memory.writing.bulk import Written
from scema_memory.writing.drafts import Details

PAGE = Path(__file__).parent.parent / "docs/reference.md"
OPENING = """# Reference

This page lists every public call with its arguments. For what the calls are good for, read
[memories](memories.md). `python scripts/reference.py` writes it from the source.

Every store has the same verbs. On the two async stores they are awaited.
A time is Unix seconds, a `datetime`, a `date` or ISO 8601 text.
"""
PARAM = re.compile(r"^:param (\w+): (.*)", re.MULTILINE)
SHARED = {Details: "details", Filters: "filters"}
STORES = (public.MemoryStore, public.RemoteStore, public.AsyncMemoryStore, public.AsyncRemoteStore)
RESULTS = (
    *(public.MemoryRecord, public.Hit, public.Context, public.Edge, public.ReviewItem, Retired),
    *(public.Calibration, public.Branch, Stats, Written, Erasure, Rebuild, Verification),
)
JSON_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
JSON_TYPES |= {"array": "list", "object": "dict", "null": "None"}


def prose(thing: object) -> str:
    return PARAM.sub("", inspect.getdoc(thing) or "").strip()


def table(head: list[str], rows: list[list[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else ""


def signature(name: str, function: Any) -> str:
    """Without types, and without the defaults that are functions."""
    given = inspect.signature(function).parameters.values()
    bare = [
        p.replace(
            annotation=p.empty,
            default=... if callable(p.default) and p.default is not p.empty else p.default,
        )
        for p in given
        if p.name != "self"
    ]
    return f"`{name}{inspect.Signature(bare)}`".replace("Ellipsis", "…")


def takes(argument: Argument) -> str:
    schema = TypeAdapter(argument.type).json_schema()
    forms = schema.get("anyOf", [schema])
    names = (
        [repr(value) for value in form["enum"]]
        if "enum" in form
        else [JSON_TYPES.get(form.get("type"))]
        for form in forms
    )
    return ", ".join(f"`{name}`" for some in names for name in some if name)


def arguments_table(arguments: dict[str, Argument]) -> str:
    rows = [[f"`{name}`", takes(a), a.description] for name, a in arguments.items()]
    return table(["Argument", "Takes", "Meaning"], rows)


def verb(name: str, declaration: Declaration) -> Iterator[str]:
    returns = re.sub(
        r"(\w+\.)+", "", inspect.formatannotation(declaration.signature.return_annotation)
    )
    yield f"### {name}"
    yield f"{signature(name, declaration.function)} returns `{returns}`."
    yield declaration.description
    group = next(
        (group for group, word in SHARED.items() if word in declaration.signature.parameters), None
    )
    shared = group.__annotations__.keys() if group else ()
    yield arguments_table({k: a for k, a in declaration.arguments.items() if k not in shared})
    if group:
        yield f"It also takes the [{SHARED[group]}](#{SHARED[group]})."


def call(name: str, function: Any) -> Iterator[str]:
    yield f"### {name}"
    if not isinstance(function, property):
        yield signature(name, function)
    yield prose(function)
    rows = [[f"`{name}`", text] for name, text in PARAM.findall(inspect.getdoc(function) or "")]
    yield table(["Argument", "Meaning"], rows)


def members(owner: type) -> Iterator[str]:
    """Those that it adds to its bases'."""
    for name, member in vars(owner).items():
        inherited = any(hasattr(base, name) for base in owner.__bases__)
        if not (name.startswith("_") or inherited) and (
            isinstance(member, property) or inspect.isfunction(member)
        ):
            yield from call(f"{owner.__name__}.{name}", member)


def result(kind: Any) -> Iterator[str]:
    if issubclass(kind, BaseModel):
        names = [*kind.model_fields, *kind.model_computed_fields]
    else:
        names = [field.name for field in dataclasses.fields(kind)]
    yield f"### {kind.__name__}"
    yield "" if prose(kind).startswith(f"{kind.__name__}(") else prose(kind)
    yield f"Its fields are {', '.join(f'`{name}`' for name in names)}."
    notes = re.findall(
        r'^    (\w+): .*\n    """((?s:.*?))"""', inspect.getsource(kind), re.MULTILINE
    )
    yield table(
        ["Field", "Meaning"], [[f"`{name}`", " ".join(text.split())] for name, text in notes]
    )


def parts() -> Iterator[str]:
    yield OPENING.strip()
    yield "## Stores"
    for store in (*STORES, ScemaStore):
        yield from call(store.__name__, store)
    for owner in (public.Store, public.MemoryStore, public.RemoteStore):
        yield from members(owner)
    for group in Verbs.__bases__:
        yield f"## {group.__name__.removesuffix('Verbs')}"
        for name in filter(vars(group).__contains__, VERBS):
            yield from verb(name, VERBS[name])
    yield "## Shared arguments"
    for (group, word), user in zip(SHARED.items(), ("remember", "recall"), strict=True):
        yield from (f"### {word}", prose(group))
        yield arguments_table({name: VERBS[user].arguments[name] for name in group.__annotations__})
    yield "## Results"
    for kind in RESULTS:
        yield from result(kind)
    yield "## Other calls"
    yield from call("self_ignore", public.self_ignore)
    yield from call("Tool.__call__", Tool.__call__)
    yield from call("Tool.strict_parameters", Tool.strict_parameters)
    yield "See also the [strategies](memories.md#reinforcement-strategies) for `reinforce`."
    yield "## Errors"
    errors = [name for name in public.__all__ if name.endswith("Error")]
    yield table(
        ["Error", "Meaning"], [[f"`{name}`", prose(getattr(public, name))] for name in errors]
    )


def page() -> str:
    return "\n\n".join(filter(None, parts())) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
