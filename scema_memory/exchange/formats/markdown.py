"""A note, as one memory for each heading. Importing it again makes them follow its edits."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic_core import to_jsonable_python

from scema_memory.errors import InvalidInputError, validating
from scema_memory.exchange.source import Source
from scema_memory.model.values import digest
from scema_memory.text.secrets import mask
from scema_memory.text.times import first_time
from scema_memory.writing.bulk import Placed

_MOST_CHARACTERS = 32 << 20
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)??(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def recognises(source: Source) -> bool:
    return source.suffix in (".md", ".markdown")


def drafts(source: Source) -> Iterator[Placed]:
    whole = io.TextIOWrapper(source.file, "utf-8").read(_MOST_CHARACTERS + 1)
    if len(whole) > _MOST_CHARACTERS or "\0" in whole:
        raise InvalidInputError(f"a note is UTF-8 text of at most {_MOST_CHARACTERS:,} characters")
    whole, source.masked = mask(whole)
    front, text = _front_matter(whole)
    tags = front.get("tags") or []
    details = {
        "at": first_time(
            [front.get("date"), front.get("created"), *_DAY.findall(source.path.name)]
        ),
        "tags": list(map(str, tags))
        if isinstance(tags, list)
        else re.findall(r"[^\s,#]+", str(tags)),
        "subject": str(front.get("title") or source.path.stem),
        "source": source.path.name,
        "metadata": front,
    }
    seen = Counter[str]()
    for headings, body in _sections(text):
        title = " > ".join(headings)
        seen[title] += 1
        id = f"n{digest(str(source.path))[:12]}.{digest(title, seen[title])[:8]}"
        with validating(place := f"under {title!r}"):
            draft = source.draft(details | {"id": id, "text": f"{title}\n{body}".strip()})
        yield place, draft._replace(mirrored=True)


def _front_matter(text: str) -> tuple[dict[str, Any], str]:
    """What is no mapping in YAML stays part of the text."""
    import yaml  # slow to import

    if found := _FRONT_MATTER.match(text):
        with suppress(yaml.YAMLError, ValueError, RecursionError):
            typed = found[1] or "{}"
            aliased = any(isinstance(token, yaml.AliasToken) for token in yaml.scan(typed))
            if not aliased and isinstance(front := yaml.safe_load(typed), dict):
                return to_jsonable_python(front, inf_nan_mode="null"), text[found.end() :]
    return {}, text


def _sections(text: str) -> Iterator[tuple[list[str], str]]:
    """Each with the headings above it. A heading with nothing at all under it is one too."""
    from markdown_it import MarkdownIt  # slow to import

    lines, tokens = text.split("\n"), MarkdownIt().disable("inline").parse(text)
    starts = [
        (int(token.tag[1]), tokens[n + 1].content, token.map[0], token.map[1])
        for n, token in enumerate(tokens)
        if token.type == "heading_open" and token.map and not token.level
    ]
    above: dict[int, str] = {}
    ends = [*starts, (0, "", len(lines), 0)]
    for (level, title, _, first), (next_level, _, last, _) in zip(
        [(0, "", 0, 0), *starts], ends, strict=True
    ):
        above = {outer: name for outer, name in above.items() if outer < level} | {level: title}
        body = "\n".join(lines[first:last]).strip()
        if body or (title and next_level <= level):
            yield list(filter(None, above.values())), body
