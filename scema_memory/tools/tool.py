"""A function as a tool: its schema, and its arguments as models really send them."""

import inspect
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, create_model

from scema_memory.errors import InvalidInputError, explain
from scema_memory.store.store import Store
from scema_memory.text.secrets import mask

Answer = dict[str, Any]
_NOTHING = ("", "null", "None", "undefined")


@dataclass(frozen=True)
class Tool:
    """The function's docstring is what the agent reads."""

    function: Callable[..., Answer]
    writes: bool
    answers: tuple[str, ...] = ("id",)
    """The fields that every answer has."""

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """A JSON schema in the subset that all providers take, with nothing to waste tokens on."""
        schema = self._arguments.model_json_schema()
        fields = {
            name: field.get("anyOf", [field])[0] for name, field in schema["properties"].items()
        }
        properties = {
            name: {key: field[key] for key in ("type", "items", "enum") if key in field}
            for name, field in fields.items()
        }
        return {"type": "object", "properties": properties, "required": schema.get("required", [])}

    def strict_parameters(self, provider: Literal["openai", "anthropic"]) -> dict[str, Any]:
        """The schema for a strict mode. `parameters` has the one for every other mode.

        :param provider: "openai", for which optional arguments take null, or "anthropic".
        """
        schema: dict[str, Any] = self.parameters | {"additionalProperties": False}
        if provider == "anthropic":
            return schema
        properties = {
            name: field if name in schema["required"] else {"anyOf": [field, {"type": "null"}]}
            for name, field in schema["properties"].items()
        }
        return schema | {"properties": properties, "required": list(properties)}

    def __call__(self, store: Store, arguments: Mapping[str, Any]) -> Answer:
        """Use one of `scema_memory.tools.TOOLS`. A `ScemaError`'s text is meant for the agent.

        :param store: The handle that it works on.
        :param arguments: As the model sent them.
        """
        meant = {name: self._meant(name, value) for name, value in arguments.items()}
        try:
            given = self._arguments.model_validate(
                {k: v for k, v in meant.items() if v is not None}
            )
        except ValueError as error:
            names = ", ".join(self._arguments.model_fields) or "no arguments"
            raise InvalidInputError(f"{explain(error)}. {self.name} takes {names}") from None
        if not self.writes:
            return self.function(store, **dict(given))
        masked = {name: _masked(value) for name, value in given}
        answer = self.function(store, **masked)
        return answer | ({"masked": "secrets were not stored"} if masked != dict(given) else {})

    def _meant(self, name: str, value: Any) -> Any:
        """None for an optional argument that is as good as left out."""
        if self.parameters["properties"].get(name, {}).get("type") == "array":
            if isinstance(value, str):
                value = _listed(value)
            if isinstance(value, list):
                value = [item for item in value if item not in ("", None)]
        empty = value in ([], ["null"]) or (isinstance(value, str) and value.strip() in _NOTHING)
        return None if empty and name not in self.parameters["required"] else value

    @cached_property
    def _arguments(self) -> type[BaseModel]:
        fields: dict[str, Any] = {
            p.name: (p.annotation, ... if p.default is p.empty else p.default)
            for p in list(inspect.signature(self.function).parameters.values())[1:]
        }
        return create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)


def _masked(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_masked, value))
    return mask(value)[0] if isinstance(value, str) else value


def _listed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(text), list):
            return parsed
    return [text]
