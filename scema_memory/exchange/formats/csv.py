"""A table as spreadsheets save it. Its header names the fields of flat rows."""

import csv
import io
import json
import re
from collections.abc import Iterator
from typing import Any

from scema_memory.errors import InvalidInputError, validating
from scema_memory.exchange.formats.flat import flat_draft
from scema_memory.exchange.source import Source
from scema_memory.model.lines import MAX_LINE
from scema_memory.writing.bulk import Placed

_TEXT = re.compile(r"""(?:^|([,;\t|])) *"? *(?:text|content|memory) *"? *(?:([,;\t|])|$)""", re.I)
_SPEAKERS = ("speaker", "author", "role")


def recognises(source: Source) -> bool:
    return source.suffix in (".csv", ".tsv") or (
        source.head.lstrip()[:1] not in b"[{" and bool(_TEXT.search(_header(source)))
    )


def drafts(source: Source) -> Iterator[Placed]:
    if not source.head.strip():
        return
    if not (column := _TEXT.search(_header(source))):
        raise InvalidInputError('the first line must name a "text" column, in UTF-8')
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    text = io.TextIOWrapper(source.file, "utf-8", newline="")
    table = csv.reader(
        text, delimiter=column[1] or column[2] or ",", strict=True, skipinitialspace=True
    )
    rows = (cells for cells in table if "".join(cells).strip(" \x1a"))
    try:
        names = [name.strip() for name in next(r for r in rows if not r[0].startswith("sep="))]
        if len(set(filter(None, names))) < sum(map(bool, names)):
            raise InvalidInputError("two columns have the same name")
        for cells in rows:
            with validating(place := f"line {table.line_num}"):
                yield place, flat_draft(_row(names, cells), source.namespace, source.embedder)
    except csv.Error as error:
        raise InvalidInputError(f"line {table.line_num}: not valid CSV: {error}") from None


def _header(source: Source) -> str:
    lines = source.head.decode(errors="replace").splitlines()
    return next((line for line in lines if line.strip() and not line.startswith("sep=")), "")


def _row(names: list[str], cells: list[str]) -> dict[str, Any]:
    if any(cells[len(names) :]):
        raise ValueError("it has more cells than the header; quote a text that holds the separator")
    row: dict[str, Any] = {}
    for number, (name, cell) in enumerate(zip(names, cells, strict=False), 1):
        if not cell.strip():
            continue
        if name.lower() in ("tags", "evidence"):
            row[name] = [item.strip() for item in re.split("[,;]", cell) if item.strip()]
        elif name.lower() == "date" and "at" not in map(str.lower, names):
            row["at"] = cell
        elif name.lower() == "metadata":
            row[name] = json.loads(cell)
        elif name.lower() in _SPEAKERS and "source" not in (*row, *map(str.lower, names)):
            row["source"] = cell
        else:
            row[name or f"column {number}"] = cell.replace("\r\n", "\n")
    return row
