"""The plain values that callers pass in, and their limits. Past a limit is refused, never cut."""

import json
import math
import reprlib
from collections.abc import Callable
from datetime import UTC, date, datetime, time
from functools import cache
from hashlib import blake2b
from itertools import chain
from numbers import Real
from typing import Annotated, Any, Literal, cast, get_args

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationInfo

from scema_memory.errors import InvalidInputError, explain

Kind = Literal["episodic", "semantic", "procedural", "counterfactual"]
Outcome = Literal["succeeded", "failed", "abandoned", "unobserved"]
KINDS: tuple[Kind, ...] = get_args(Kind)
DEFAULT_NAMESPACE = "default"

MAX_TEXT = 1 << 20
MAX_NAME = 1 << 10
MAX_METADATA = 64 << 10
MAX_DEPTH = 32
MAX_SECONDS = 1e11  # the year 5138; read as milliseconds, 1973

When = float | datetime | date | str
"""Unix seconds, a `datetime` or ISO 8601. Without a zone it is UTC."""


def seconds(when: object) -> float:
    if isinstance(when, str):
        try:
            when = datetime.fromisoformat(when.strip().upper())
        except ValueError:
            raise ValueError(
                f"{reprlib.repr(when)} is not an ISO 8601 time such as 2026-01-31T09:30:00Z"
            ) from None
    if isinstance(when, date):
        moment = when if isinstance(when, datetime) else datetime.combine(when, time())
        when = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if isinstance(when, bool) or not isinstance(when, Real):
        raise ValueError(f"{reprlib.repr(when)} is not Unix seconds, a datetime or ISO 8601")
    if not -MAX_SECONDS / 2 < cast(float, when) < MAX_SECONDS:
        raise ValueError(f"{reprlib.repr(when)} is not a time in Unix seconds (milliseconds?)")
    return float(when)


def iso(at: float) -> str:
    """A time for people. One that no calendar holds, which a log may, stays a number."""
    if not -MAX_SECONDS / 2 < at < MAX_SECONDS:
        return str(at)
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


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
    if not metadata:
        return {}
    if len(metadata) <= 32 and all(map(_small, chain(metadata, metadata.values()))):
        return dict(metadata)  # the usual case, which cannot reach any limit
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


def _small(value: object) -> bool:
    if type(value) is str:
        return len(value) <= 150 and value.isascii()
    return value is None or (type(value) in (int, float, bool) and abs(cast(float, value)) < 1e18)


def _check_new_metadata(metadata: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
    return metadata if info.context == "checked" else check_metadata(metadata)


def checked(type: Any, value: object, what: str) -> Any:
    """The value as the type has it, or an `InvalidInputError` that names `what`."""
    try:
        return _validator(type)(value)
    except ValueError as error:
        raise InvalidInputError(f"{what}: {explain(error)}") from None


@cache
def _validator(type: Any) -> Callable[[object], Any]:
    return TypeAdapter(type).validate_python


def digest(*parts: object) -> str:
    """A short name that depends only on the parts."""
    return blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=8).hexdigest()


Time = Annotated[float, BeforeValidator(seconds)]
Second = Annotated[int, BeforeValidator(lambda when: math.floor(seconds(when)))]
Duration = Annotated[float, Field(ge=0, lt=MAX_SECONDS / 2)]
Integer = Annotated[int, Field(gt=-(1 << 62), lt=1 << 62)]
Count = Annotated[int, Field(ge=0, lt=1 << 62)]
Number = Annotated[float, Field(allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
Name = Annotated[str, AfterValidator(check_name)]
Text = Annotated[str, AfterValidator(check_text)]
Label = Annotated[str, Field(max_length=MAX_TEXT)]
Metadata = Annotated[dict[str, Any], AfterValidator(_check_new_metadata)]
