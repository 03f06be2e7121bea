"""Settings come from arguments, then `SCEMA_*` variables, then `<root>/memory.toml`."""

import json
import os
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, ConfigDict, Field, FilePath, HttpUrl, SecretStr

from scema_memory.errors import validating
from scema_memory.log import disk
from scema_memory.log.root import SETTINGS_FILE
from scema_memory.model.records import Frozen
from scema_memory.model.reinforcement import FixedRate, Strategy, strategy_of
from scema_memory.model.values import DEFAULT_NAMESPACE, KINDS, Kind, Name

DEFAULT_MODEL = "all-MiniLM-L6-v2"
DEFAULT_DECAY: dict[Kind, float] = dict(zip(KINDS, (0.5, 0.2, 0.5, 0.3), strict=True))


class Embeds(Protocol):
    """A model of the user's own. LangChain's embeddings have this shape."""

    def embed_documents(self, texts: list[str], /) -> Any: ...
    def embed_query(self, text: str, /) -> Any: ...


def _per_kind(decay: object) -> object:
    if isinstance(decay, str):
        decay = json.loads(decay)
    return (
        DEFAULT_DECAY | dict(decay) if isinstance(decay, Mapping) else dict.fromkeys(KINDS, decay)
    )


def _named(model: object) -> object:
    """A folder is known by its absolute path, so that it is found from any working directory."""
    if isinstance(model, os.PathLike) or (isinstance(model, str) and os.path.isdir(model)):
        return os.path.abspath(model)
    return model


def _split(addresses: object) -> object:
    return (
        [one.strip() for one in addresses.split(",")] if isinstance(addresses, str) else addresses
    )


Addresses = Annotated[list[HttpUrl], Field(min_length=1)]


class Settings(Frozen):
    model_config = ConfigDict(extra="forbid")
    namespace: Name = DEFAULT_NAMESPACE
    model: Annotated[Any, BeforeValidator(_named)] = None
    dimension: Annotated[int, Field(ge=1, le=65_536)] | None = None
    device: str | None = None
    decay: Annotated[
        dict[Kind, Annotated[float, Field(ge=0, le=2)]], BeforeValidator(_per_kind)
    ] = DEFAULT_DECAY
    strategy: Annotated[Strategy, BeforeValidator(strategy_of)] = FixedRate()
    timezone: ZoneInfo | None = None
    qdrant_url: Annotated[Addresses, BeforeValidator(_split)] | None = Field(None, repr=False)
    qdrant_ca_file: FilePath | None = None
    qdrant_api_key: SecretStr | None = None
    qdrant_shards: Annotated[int, Field(ge=1)] | None = None
    qdrant_replicas: Annotated[int, Field(ge=1)] | None = None
    qdrant_quantization: Literal["none", "int8", "binary"] = "none"
    qdrant_deadline: Annotated[float, Field(gt=0)] = 10.0


def load(root: Path, arguments: Mapping[str, object]) -> Settings:
    """An argument that is None, or a variable that is empty, is not set."""
    path = root / SETTINGS_FILE
    stored = {}
    with validating(str(path)), disk.translating(), suppress(FileNotFoundError, NotADirectoryError):
        stored = tomllib.loads(path.read_text("utf-8-sig"))
        Settings.model_validate(stored)
    variables = {name: os.environ.get(f"SCEMA_{name.upper()}") for name in Settings.model_fields}
    given = {name: value for name, value in arguments.items() if value is not None}
    layers = (stored, {name: value for name, value in variables.items() if value}, given)
    chosen: dict[str, object] = {}
    for layer in layers:
        if layer.keys() & {"model", "dimension"}:  # the two make one choice
            chosen.update(model=None, dimension=None)
        chosen.update(layer)
    with validating("setting"):
        return Settings.model_validate(chosen)


@disk.translating()
def save_model(root: Path, model: str) -> None:
    """Name the model in `memory.toml`, keeping the user's other settings and comments."""
    import tomlkit

    path = root / SETTINGS_FILE
    document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
    document.pop("dimension", None)
    document["model"] = model
    with disk.replacing(path) as file:
        file.write(tomlkit.dumps(document).encode())
