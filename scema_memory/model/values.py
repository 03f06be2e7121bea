"""The plain values that callers pass in, and their limits. Past a limit is refused, never cut."""

import json
import math
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from hashlib import blake2b
from typing import Annotated, Any, Literal, get_args

from numpy.typing import ArrayLike
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    GetPydanticSchema,
    PlainValidator,
    ValidationInfo,
)

from scema_memory.text.times import MAX_SECONDS, seconds

Kind = Literal["episodic", "semantic", "procedural", "counterfactual"]
Outcome = Literal["succeeded", "failed", "abandoned", "unobserved"]
KINDS: tuple[Kind, ...] = get_args(Kind)
TOOL_TAG = "tool"
"""On a turn that is only a tool's call or result."""
DEFAULT_NAMESPACE = "default"

MAX_TEXT = 1 << 20
MAX_NAME = 1 << 10
MAX_METADATA = 64 << 10
MAX_DEPTH = 32
MAX_COUNT = (1 << 62) - 1


def check_text(text: object, what: str = "text", limit: int = MAX_TEXT) -> str:
    if not isinstance(text, str):
        raise ValueError(f"{what} must be a string, got {reprlib.repr(text)}")
    if len(text) > limit or len(text.encode(errors="replace")) > limit:
        raise ValueError(f"{what} is over the limit of {limit:,} bytes; split it")
    if not text.strip():
        raise ValueError(f"{what} is empty")
    return _encodable(text)


def check_name(name: object, what: str = "id") -> str:
    return check_text(name, what, MAX_NAME)


def _encodable(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"lone surrogate at character {error.start}: not valid Unicode") from None
    return text


def check_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    """A private copy of a JSON object within the limits. The work is bounded whatever comes in."""
    too_large = f"over the limit of {MAX_METADATA:,} bytes"
    level: list[Any] = [metadata]
    room = MAX_METADATA
    for _ in range(MAX_DEPTH + 1):
        nested = [value for value in level if isinstance(value, dict | list | tuple)]
        room -= sum(len(value) for value in level if isinstance(value, dict | list | tuple | str))
        if room < 0:
            raise ValueError(too_large)
        if not nested:
            break
        if any(not isinstance(k, str) for v in nested if isinstance(v, dict) for k in v):
            raise ValueError("keys must be strings")
        level = [item for v in nested for item in (v.values() if isinstance(v, dict) else v)]
    else:
        raise ValueError(f"nested deeper than the limit of {MAX_DEPTH} levels")
    try:
        text = json.dumps(metadata, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    except TypeError as error:
        raise ValueError(str(error)) from None
    if len(_encodable(text).encode()) > MAX_METADATA:
        raise ValueError(too_large)
    return dict(json.loads(text))


def _check_new_metadata(metadata: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
    return metadata if info.context == "checked" else check_metadata(metadata)


def digest(*parts: object) -> str:
    """A short name that depends only on the parts."""
    return blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=8).hexdigest()


def checked_as(stricter: Any) -> GetPydanticSchema:
    """For an argument that is declared loosely, as any iterable say, and checked as `stricter`."""
    return GetPydanticSchema(lambda _, schema_of: schema_of(stricter))


def _listed(given: object) -> object:
    return [given] if isinstance(given, str) else given


def one_or_many(item: Any) -> GetPydanticSchema:
    return checked_as(Annotated[list[item], BeforeValidator(_listed, item | list[item])])


When = Annotated[float | datetime | date | str, PlainValidator(seconds, float | str)]
Second = Annotated[int, BeforeValidator(lambda when: math.floor(seconds(when)))]
Duration = Annotated[float, Field(ge=0, lt=MAX_SECONDS / 2)]
Integer = Annotated[int, Field(gt=-(1 << 62), lt=1 << 62)]
Count = Annotated[int, Field(ge=0, le=MAX_COUNT)]
Number = Annotated[float, Field(allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
Name = Annotated[str, AfterValidator(check_name)]
Text = Annotated[str, AfterValidator(check_text)]
Label = Annotated[str, Field(max_length=MAX_TEXT)]
Metadata = Annotated[dict[str, Any], AfterValidator(_check_new_metadata)]
Labels = Annotated[Iterable[str], checked_as(list[Label])]
JsonObject = Annotated[Mapping[str, Any], checked_as(Metadata)]
Embedding = Annotated[Sequence[float] | ArrayLike, PlainValidator(lambda given: given, list[float])]
"""Only the store knows the dimension to check it against."""
