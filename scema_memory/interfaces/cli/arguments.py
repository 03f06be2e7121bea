"""The command line's grammar. An option is stored under the name of the library's argument."""

import argparse
import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NoReturn, get_args

from scema_memory.errors import InvalidInputError
from scema_memory.model.reinforcement import NAMED
from scema_memory.model.values import KINDS, Outcome
from scema_memory.store.memory_store import MemoryStore
from scema_memory.store.reading import Direction

Argument = tuple[tuple[str, ...], dict[str, Any]]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InvalidInputError(f"{message}; see `{self.prog} --help`")


def _a(names: str, help: str = "", **how: Any) -> Argument:
    return tuple(names.split()), {"help": help or None, **how}


def _flag(names: str, help: str, **how: Any) -> Argument:
    return _a(names, help, action="store_true", **how)


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise argparse.ArgumentTypeError(f"not JSON: {error}") from None


def _time(text: str) -> float | str:
    """Eight digits are a date, as in ISO 8601, and not a day in 1970."""
    with suppress(ValueError):
        return text if len(text) == 8 and text.isdigit() else float(text)
    return text


def _ttl(text: str) -> float | None:
    return None if text == "none" else float(text)


def _when(name: str, help: str) -> Argument:
    return _a(name, help, type=_time, metavar="TIME")


ID = _a("id")
YES = _flag("--yes -y", "do not ask first")
AS_OF = _when("--as-of", "memory as it stood then")
KIND = _a("--kind", choices=KINDS)
EVIDENCE = _a("--evidence", "the same evidence counts once")
OUTCOME = _a("--outcome", choices=get_args(Outcome))
EVIDENCES = _a("--evidence", "may be repeated", action="append")
BRANCH = [_a("decision"), _a("hypothesis")]
LABELS = [
    _a("--subject"),
    _a("--tag", "may be repeated", dest="tags", action="append", metavar="TAG"),
    _a("--source"),
    _a("--session"),
]
CONTENT = [
    *LABELS,
    _a("--metadata", type=_json, metavar="JSON"),
    _a("--embedding", "your own vector", type=_json, metavar="JSON"),
]
DETAILS = [
    _a("--id"),
    _when("--at", "Unix seconds or ISO 8601; by default, now"),
    *CONTENT,
    _a("--ttl", "expire after this long", type=float, metavar="SECONDS"),
    _a("--supersedes", "retire this older memory", metavar="ID"),
]
FILTERS = [
    _a("-k", "how many", type=int),
    _a("--kind", "may be repeated", dest="kinds", action="append", choices=KINDS),
    *LABELS,
    _when("--since", "inclusive"),
    _when("--until", "exclusive"),
    _a("--where", "a test on metadata", type=_json, metavar="JSON"),
    _a("--min-confidence", "after decay", type=float),
    _a("--min-relevance", type=float),
    AS_OF,
    _when("--now", "reckon decay and expiry from then"),
]
SERVING = [
    _a("--host", "the address to bind (127.0.0.1)"),
    _a("--port", "8765; 0 takes a free one", type=int),
    _a("--allow-host", "a further name that clients may call it by", action="append"),
]
READ_ONLY = _flag("--read-only", "allow no writes")
EVERYWHERE = [
    _a("--root", "else SCEMA_ROOT, else ./.scema if it exists, else your data folder"),
    _a("--namespace"),
    _flag("--json", "print JSON"),
]

VERBS: dict[str, list[Argument]] = {
    "remember": [_a("text", "- reads standard input"), OUTCOME, EVIDENCES, *DETAILS],
    "believe": [_a("claim"), _a("--support", type=int), _a("--contradiction", type=int), *DETAILS],
    "learn": [_a("name"), _a("steps", nargs="+"), _a("--confidence", type=float), *DETAILS],
    "decline": [
        *BRANCH,
        _a("statement"),
        _a("--projected", type=float, required=True),
        _a("--reason", required=True),
        *DETAILS,
    ],
    "resolve": [*BRANCH, _a("realised", type=float), _a("--note"), *DETAILS],
    "support": [ID, EVIDENCE],
    "contradict": [ID, EVIDENCE],
    "reinforce": [ID, _a("--strategy", ", ".join(NAMED)), EVIDENCE],
    "update": [
        *(ID, _a("--text"), OUTCOME, EVIDENCES, _a("--name"), _a("--confidence", type=float)),
        _a("--step", "may be repeated", dest="steps", action="append"),
        *CONTENT,
    ],
    "set-ttl": [ID, _a("seconds", "0 expires it now; none clears it", type=_ttl)],
    "forget": [ID],
    "relate": [_a("from_id"), _a("to_id"), _a("type"), _a("--properties", type=_json)],
    "unrelate": [_a("edge_id")],
    "recall": [
        _a("query", nargs="?"),
        *FILTERS,
        _a("--offset", type=int),
        _a("--all", "list every match", dest="k", action="store_const", const=None),
        _a("--vector", "search by this instead of a text", type=_json, metavar="JSON"),
        _flag("--related", "bring each hit's related memories along"),
        _flag("--explain", "show the parts of each score"),
    ],
    "context": [_a("query"), _a("--max-tokens", type=int, default=1000), *FILTERS],
    "get": [ID, AS_OF],
    "history": [ID],
    "records": [KIND],
    "relations": [ID, _a("--direction", choices=get_args(Direction)), AS_OF],
    "calibration": [AS_OF],
    "branches": [_a("--open", "unresolved only", dest="resolved", action="store_false"), AS_OF],
    "import": [_a("file", "- reads standard input")],
    "export": [],
    "snapshot": [KIND],
    "restore": [_a("file", "- reads standard input")],
    "erase": [ID, YES],
    "erase-namespace": [_a("name"), YES],
    "namespaces": [],
    "sync": [],
    "stats": [],
    "verify": [],
    "rebuild": [KIND, _a("--model", "move the store to it"), _flag("--dry-run", "only count")],
    "mcp": [READ_ONLY],
    "serve": SERVING,
    "token": [READ_ONLY],
    "demo": [_flag("--serve", "then open the inspector on it"), *SERVING],
}
_SUMMARIES = {
    "import": "Read flat rows, an export, or mem0's or the MCP memory server's file.",
    "export": "Print every line, history included; of one namespace if one is named.",
    "snapshot": "Print this namespace's live state, for restore.",
    "namespaces": "List the namespaces.",
    "mcp": "Serve the agent's tools over MCP on standard input and output.",
    "serve": "Serve the HTTP API, MCP over HTTP and the inspector.",
    "token": "Print a token, derived from SCEMA_TOKEN, for one namespace or for reading only.",
    "demo": "Tell a short on-call story in a temporary folder.",
}


def parser() -> argparse.ArgumentParser:
    """An option that is not given is absent, so that the library's default holds."""
    quiet: dict[str, Any] = {"argument_default": argparse.SUPPRESS, "allow_abbrev": False}
    main = _Parser("scema-memory", description="Long-term memory for LLM agents.", **quiet)
    _add(main, EVERYWHERE)
    verbs = main.add_subparsers(dest="verb", required=True, metavar="VERB")
    for name, arguments in VERBS.items():
        documented = _SUMMARIES.get(name) or getattr(MemoryStore, name.replace("-", "_")).__doc__
        summary = (documented or "").partition("\n")[0]
        verb = verbs.add_parser(name, help=summary, description=summary, **quiet)
        _add(verb, [*arguments, *EVERYWHERE])
        if name == "reinforce":
            outcome = verb.add_mutually_exclusive_group(required=True)
            outcome.add_argument("--success", dest="success", action="store_true")
            outcome.add_argument("--failure", dest="success", action="store_false")
    return main


def _add(parser: argparse.ArgumentParser, arguments: Iterable[Argument]) -> None:
    for names, how in arguments:
        parser.add_argument(*names, **how)
