"""The command line's grammar. A verb's plain options are derived from its declaration.

An option is stored under the name of the library's argument, and one that is not given is absent,
so that the library's default holds. Values stay text, for the verb to check.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from pydantic import TypeAdapter

from scema_memory.errors import InvalidInputError
from scema_memory.store.declaration import VERBS, Argument

Options = dict[str, dict[str, Any]]
"""What `add_argument` takes, by the option's spellings."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InvalidInputError(f"{message}; see `{self.prog} --help`")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        from importlib.metadata import version  # slow to import

        print(parser.prog, version("scema-memory"))
        parser.exit()


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise argparse.ArgumentTypeError(f"not JSON: {error}") from None


def _flag(help: str, **how: Any) -> dict[str, Any]:
    return {"help": help, "action": "store_true"} | how


_EVERYWHERE: Options = {
    "--root": {"help": "Else SCEMA_ROOT, else ./.scema if it exists, else your data folder."},
    "--url": {"help": "A service to use instead; else SCEMA_URL. Its token is SCEMA_TOKEN."},
    "--namespace": {},
    "--json": _flag("Print JSON."),
}
_FILE: Options = {"file": {"help": "- reads standard input."}}
_YES: Options = {"--yes -y": _flag("Do not ask first.")}
_READ_ONLY: Options = {"--read-only": _flag("Allow no writes.")}
_SERVING: Options = {
    "--host": {"help": "The address to bind (127.0.0.1)."},
    "--port": {"help": "8765; 0 takes a free one.", "type": int},
    "--allow-host": {"help": "A further name that clients may call it by.", "action": "append"},
    "--max-waiting": {"help": "The most calls of one namespace at once (128).", "type": int},
    "--max-rate": {"help": "The most calls a second of one namespace (1000).", "type": int},
}
_ALSO_READ: Options = {
    "--also-read": {"help": "Also recall from this namespace.", "action": "append"}
}
_BY_HAND: dict[str, Options] = {
    "reinforce": {
        "--success": _flag("It worked.", action="append_const", const=True),
        "--failure": _flag("It did not.", action="append_const", const=False, dest="success"),
    },
    "set-ttl": {"seconds": {"help": "0 expires it now, and none keeps it for good."}},
    "recall": {
        "query": {"nargs": "?"},
        "-k": {"help": "How many."},
        "--all": _flag("List every match.", action="store_const", const=None, dest="k"),
        "--vector": {"help": "Search by this instead of a text.", "type": _json},
        "--explain": _flag("Show the parts of each score."),
    },
    "context": {"--max-tokens": {"help": "The budget (1000).", "default": 1000}},
    "branches": {"--open": _flag("Unresolved only.", action="store_false", dest="resolved")},
    "observe": {"messages": {"help": "A JSON file; by default, standard input.", "nargs": "?"}},
    "import": _FILE | {"--dry-run": _flag("Say what would be written where.")},
    "connect": {
        "agent": {"choices": ("claude-code", "claude-desktop", "codex", "cursor")},
        "--write": _flag("Add them to the agent's files."),
        "--remove": _flag("Take them out again."),
    },
    "restore": _FILE | {"--yes -y": _flag("Do not ask first.", dest="replace")},
    "update": {
        "--unpin": _flag("Let it decay again.", action="store_false", dest="pinned"),
        "--pinned": _flag("Pin it."),
    },
    "erase": _YES | {"ids": {"help": "Any others.", "nargs": "*"}},
    "erase-namespace": _YES,
    "sync": {
        "--no-optimise": _flag("Do not wait for HNSW.", action="store_false", dest="optimise")
    },
    "mcp": _READ_ONLY | _ALSO_READ,
    "serve": _SERVING,
    "token": _READ_ONLY
    | _ALSO_READ
    | {
        "--ttl": {"help": "The seconds until it expires.", "type": float},
        "--expires": {"help": "The date or time when it expires."},
    },
    "demo": {"--serve": _flag("Then open the inspector on it.")} | _SERVING,
}
"""Options that the library lacks, or that take the place of a derived one."""

METHODS = {name.removesuffix("_file").replace("_", "-"): name for name in VERBS}
del METHODS["remember-many"]  # `import` reads many
COMMANDS = {command: VERBS[name].description for command, name in METHODS.items()} | {
    "export": "Print every line, history included; of one namespace if one is named.",
    "mcp": "Serve the agent's tools over MCP on standard input and output.",
    "hook": "Answer one event of a coding agent, given as JSON on standard input.",
    "connect": "Show the settings that wire an agent to the MCP server and the hooks.",
    "serve": "Serve the HTTP API, MCP over HTTP and the inspector.",
    "token": "Print a token, derived from SCEMA_TOKEN, for one namespace or for reading only.",
    "demo": "Tell a short on-call story in a temporary folder.",
}


def parse(words: Sequence[str]) -> dict[str, Any]:
    quiet: dict[str, Any] = {"argument_default": argparse.SUPPRESS, "allow_abbrev": False}
    main = _Parser("scema-memory", description="Long-term memory for LLM agents.", **quiet)
    _add(main, _EVERYWHERE)
    main.add_argument("--version", action=_Version, nargs=0, help="Print the version.")
    commands = main.add_subparsers(dest="command", required=True, metavar="VERB")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, **quiet)
        if name in words:  # deriving the options of all would slow every start
            _add(command, dict(_derived(name)) | _BY_HAND.get(name, {}) | _EVERYWHERE)
    return vars(main.parse_args(words))


def _add(parser: argparse.ArgumentParser, options: Options) -> None:
    for spellings, how in options.items():
        parser.add_argument(*spellings.split(), **how)


def _derived(command: str) -> Iterator[tuple[str, dict[str, Any]]]:
    by_hand = _BY_HAND.get(command, {}).items()
    taken = {how.get("dest") or key.lstrip("-").replace("-", "_") for key, how in by_hand}
    arguments = VERBS[METHODS[command]].data_arguments if command in METHODS else {}
    return (_option(name, argument) for name, argument in arguments.items() if name not in taken)


def _option(name: str, argument: Argument) -> tuple[str, dict[str, Any]]:
    schema = TypeAdapter(argument.type).json_schema()
    forms = {form.get("type"): form for form in schema.get("anyOf", [schema])}
    item = forms["array"]["items"] if "array" in forms else next(iter(forms.values()))
    how: dict[str, Any] = {"help": argument.description, "choices": item.get("enum")}
    in_place, spelling = argument.required and argument.positional, name.replace("_", "-")
    if "boolean" in forms:
        how = _flag(argument.description)
    elif "object" in forms or ("array" in forms and item["type"] != "string"):
        how |= {"type": _json, "metavar": "JSON"}
    elif "array" in forms:
        how |= {"nargs": "+"} if in_place else {"action": "append"}
        spelling = spelling.removesuffix("s")  # each --tag gives one of the tags
    if in_place:
        return name, how
    return "-" * min(len(name), 2) + spelling, how | {"dest": name, "required": argument.required}
