"""How a verb is declared, once, for every front.

A verb is a method with `@verb`. Its annotations check its arguments, and its docstring has a
`:param` line for each. The async front, the HTTP service and the command line read `VERBS`.
"""

import inspect
import re
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial, wraps
from typing import (
    Annotated,
    Any,
    Concatenate,
    Literal,
    NamedTuple,
    NotRequired,
    Protocol,
    TypedDict,
    cast,
    get_args,
    get_origin,
    get_type_hints,
    overload,
)

from pydantic import Field, GetPydanticSchema, TypeAdapter, with_config
from pydantic_core import core_schema

from scema_memory.errors import validating
from scema_memory.store.interrupts import each_leaving_nothing_held, leaving_nothing_held

Access = Literal["read", "write", "all"]
"""What a caller must be allowed. `all` is for what reaches beyond one namespace."""

IN_PROCESS = GetPydanticSchema(lambda *_: core_schema.any_schema())
"""Marks an argument that is not data, such as a function, and so cannot be sent or checked."""

OPTIONAL = "optional"
"""Marks `*arguments` of which there may be none."""

_PARAM = re.compile(r"^\s*:param (\w+): (.*)", re.MULTILINE)


class Argument(NamedTuple):
    type: Any
    description: str
    required: bool = False
    positional: bool = False


@dataclass(frozen=True)
class Declaration:
    function: Callable[..., Any]
    access: Access

    @property
    def description(self) -> str:
        return _PARAM.sub("", inspect.getdoc(self.function) or "").strip()

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @property
    def returns(self) -> object:
        """The container that it returns, if any, such as `list`."""
        return get_origin(self.signature.return_annotation)

    @cached_property
    def arguments(self) -> dict[str, Argument]:
        """With those of an unpacked `TypedDict`, which its own docstring describes."""
        found: dict[str, Argument] = {}
        described = dict(_PARAM.findall(self.function.__doc__ or ""))
        for given in list(self.signature.parameters.values())[1:]:
            if given.kind is given.VAR_KEYWORD:
                [group] = get_args(given.annotation)
                for base in (group, *group.__orig_bases__):
                    described |= _PARAM.findall(base.__doc__ or "")
                types = get_type_hints(group, include_extras=True)
                found |= {name: Argument(type, described[name]) for name, type in types.items()}
            elif given.kind is given.VAR_POSITIONAL:
                required = OPTIONAL not in get_args(given.annotation)
                several = Annotated[list[given.annotation], Field(min_length=int(required))]  # type: ignore[name-defined]
                found[given.name] = Argument(several, described[given.name], required, True)
            else:
                use = given.default is given.empty, given.kind is not given.KEYWORD_ONLY
                found[given.name] = Argument(given.annotation, described[given.name], *use)
        return found

    @property
    def data_arguments(self) -> dict[str, Argument]:
        """Those that JSON or a command line can carry."""
        arguments = self.arguments.items()
        return {name: a for name, a in arguments if IN_PROCESS not in get_args(a.type)}

    def checked(self, positional: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
        """The arguments of a call, by name."""
        given = self.signature.bind(None, *positional, **named).arguments
        given = {name: given[name] for name in given.keys() & self.arguments} | named
        with validating():
            return dict(self._checker.validate_python(given))

    def call[T](self, function: Callable[..., T], named: dict[str, Any]) -> T:
        """With arguments by name, where the verb may take some only by their place."""
        parameters = list(self.signature.parameters.values())[1:]
        for place, given in enumerate(parameters):
            if given.kind is given.VAR_POSITIONAL:
                first = [named.pop(earlier.name) for earlier in parameters[:place]]
                return function(*first, *named.pop(given.name, ()), **named)
        return function(**named)

    @cached_property
    def _checker(self) -> TypeAdapter[Any]:
        return TypeAdapter(as_type(self.function.__name__, self.arguments))


def as_type(name: str, arguments: Mapping[str, Argument], *, strict: bool = False) -> Any:
    """A `TypedDict` of the arguments, for pydantic to check by and to make a schema of."""
    fields: dict[str, Any] = {}
    for key, argument in arguments.items():
        described: Any = Annotated[argument.type, Field(description=argument.description)]
        fields[key] = described if argument.required else NotRequired[described]
    return with_config(extra="forbid", strict=strict)(cast(Any, TypedDict)(name, fields))


class Awaiting:
    """A front whose verbs are awaited."""


class Verb[**P, Result](Protocol):
    """What a type checker sees: one signature, whose result depends on the front."""

    @overload
    def __get__(self, front: None, owner: type) -> Callable[Concatenate[Any, P], Result]: ...
    @overload
    def __get__[T](
        self: Verb[P, Iterator[T]], front: Awaiting, owner: type
    ) -> Callable[P, AsyncIterator[T]]: ...
    @overload
    def __get__(self, front: Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, Result]]: ...
    @overload
    def __get__(self, front: object, owner: type) -> Callable[P, Result]: ...


VERBS: dict[str, Declaration] = {}


class _Declaring(Protocol):
    def __call__[**P, T](self, function: Callable[Concatenate[Any, P], T]) -> Verb[P, T]: ...


def verb(access: Access) -> _Declaring:
    def declare[T](function: Callable[..., T]) -> Any:
        declaration = VERBS[function.__name__] = Declaration(function, access)

        @wraps(function)
        def call(front: object, /, *positional: Any, **named: Any) -> T:
            checked = declaration.checked(positional, named)
            result = leaving_nothing_held(
                partial(declaration.call, partial(function, front), checked)
            )
            return (
                cast(T, each_leaving_nothing_held(result))
                if isinstance(result, Iterator)
                else result
            )

        return call

    return declare
