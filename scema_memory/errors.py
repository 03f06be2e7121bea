"""Every error that the package raises derives from `ScemaError`."""

import reprlib
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError


class ScemaError(Exception):
    """The root of all our errors."""


class InvalidInputError(ScemaError, ValueError):
    """An argument, setting or imported row is wrong. Nothing was written."""


class NotFoundError(ScemaError, LookupError):
    """The id is unknown, expired or forgotten."""


class StorageError(ScemaError):
    """The root cannot be read or written: a full disk, say, or a read-only folder."""


class UpgradeNeededError(ScemaError):
    """The log holds a line from a newer format version."""


class IndexUnavailableError(ScemaError):
    """Qdrant cannot answer. Writes and listings still work."""


class ModelUnavailableError(IndexUnavailableError):
    """The embedding model cannot be loaded, or fails. Writes and listings still work."""


class ServiceUnavailableError(ScemaError):
    """The service cannot be reached, or stays too busy. It says if a write may have been made."""


class NotAllowedError(ScemaError):
    """The service refuses the token, or refuses this call to it."""


class DamageError(StorageError):
    """A disposable file is not what we wrote. Whoever owns it catches this and rebuilds it."""


class StaleError(StorageError):
    """An erasure, a rebuild or a deletion replaced what a call was using. The call starts again."""


def explain(error: ValueError) -> str:
    """One line that names the field and the value."""
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors(include_url=False)[0]
    place = ".".join(map(str, first["loc"]))[:200]
    message = first["msg"].removeprefix("Value error, ")[:400]
    if first["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"{place}: unknown name"
    if first["type"] not in ("missing", "value_error", "json_invalid"):
        message += f", got {reprlib.repr(first['input'])}"
    return f"{place}: {message}" if place else message


@contextmanager
def validating(place: str = "") -> Iterator[None]:
    """Report a `ValueError` from the block as bad input, met at `place`."""
    try:
        yield
    except ValueError as error:
        raise InvalidInputError(f"{place}: " * bool(place) + explain(error)) from None


def missing_extra(what: str, extra: str) -> str:
    """It names the packages themselves, which works however we were installed."""
    from importlib.metadata import requires

    required = (line.partition(";") for line in requires("scema-memory") or ())
    packages = [f"'{name}'" for name, _, when in required if when.strip() == f"extra == '{extra}'"]
    return f"{what} needs the {extra} extra; run: pip install {' '.join(packages)}"
