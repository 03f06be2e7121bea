"""The settings that wire an agent to the MCP server and the hooks. All else in them is kept."""

import json
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tomlkit
from platformdirs import user_config_path

from scema_memory.errors import InvalidInputError
from scema_memory.interfaces.agents.hook import GIVING, STORING
from scema_memory.interfaces.agents.project import namespace_of, project_of
from scema_memory.interfaces.place import Place
from scema_memory.log import disk

_NAME, _TIMEOUT = "scema-memory", 30
Edit = Callable[[Any, list[str] | None], None]
"""Puts our command into a file's settings, or with None takes it out."""


def connect(agent: str, place: Place, write: bool, remove: bool) -> str:
    """Returns what to tell the user. Nothing is written unless every file can be read."""
    project, namespace = project_of(Path.cwd()), place.namespace
    if not namespace and agent != "claude-desktop":
        namespace = namespace_of(project)
    where = f"--url={place.url}" if place.url else f"--root={place.folder}"
    command = [sys.executable, "-P", "-m", "scema_memory", where]
    command += [f"--namespace={namespace}"] if namespace else []
    files = _files(agent, project)
    if not (write or remove):
        shown = (f"{path}:\n{_edited(path, '', edit, command)}" for path, edit in files.items())
        return "\n".join((*shown, "Nothing was written. Pass --write to add this to those files."))
    texts = {
        path: _edited(path, _text_of(path), edit, None if remove else command)
        for path, edit in files.items()
        if not remove or path.exists()
    }
    for path, text in texts.items():
        _save(path.resolve(), text)
    return "\n".join(f"{'Removed from' if remove else 'Added to'} {path}" for path in texts)


def _files(agent: str, project: Path) -> dict[Path, Edit]:
    agents: dict[str, dict[Path, Edit]] = {
        "claude-code": {
            project / ".mcp.json": _server,
            project / ".claude/settings.local.json": _hooks,
        },
        "claude-desktop": {user_config_path("Claude") / "claude_desktop_config.json": _server},
        "codex": {
            project / ".codex/config.toml": _server,
            project / ".codex/hooks.json": _codex_hooks,
        },
        "cursor": {project / ".cursor/mcp.json": _server},
    }
    return agents[agent]


def _server(settings: Any, command: list[str] | None) -> None:
    key = "mcp_servers" if isinstance(settings, tomlkit.TOMLDocument) else "mcpServers"
    if command:
        ours = {"command": command[0], "args": [*command[1:], "mcp"]}
        if _NAME in settings.get(key, {}):
            settings[key][_NAME].update(ours)
        elif key in settings:
            settings[key][_NAME] = ours
        else:
            settings[key] = {_NAME: ours}
    elif settings.get(key, {}).pop(_NAME, None) and not settings[key]:
        del settings[key]


def _hooks(
    settings: Any, command: list[str] | None, events: tuple[str, ...] = GIVING + STORING
) -> None:
    hooks = settings.setdefault("hooks", {})
    for event in events:
        groups = hooks.setdefault(event, [])
        for group in [group for group in groups if any(map(_is_ours, group.get("hooks", ())))]:
            group["hooks"] = [hook for hook in group["hooks"] if not _is_ours(hook)]
            if not group["hooks"]:
                groups.remove(group)
        if command:
            ours = {"type": "command", "command": shlex.join([*command, "hook"])}
            groups.append({"hooks": [ours | {"timeout": _TIMEOUT}]})
        if not groups:
            del hooks[event]
    if not hooks:
        del settings["hooks"]


def _codex_hooks(settings: Any, command: list[str] | None) -> None:
    _hooks(settings, command, (*GIVING, "Stop"))


def _is_ours(hook: dict[str, Any]) -> bool:
    command = str(hook.get("command"))
    return " -m scema_memory " in command and command.endswith(" hook")


def _text_of(path: Path) -> str:
    return path.read_bytes().decode("utf-8-sig", "surrogateescape") if path.exists() else ""


def _edited(path: Path, text: str, edit: Edit, command: list[str] | None) -> str:
    try:
        text.encode()
        toml = path.suffix == ".toml"
        settings = tomlkit.parse(text) if toml else json.loads(text.strip() or "{}")
        edit(settings, command)
    except (ValueError, TypeError, AttributeError) as error:
        raise InvalidInputError(f"{path} cannot be read, so nothing was written: {error}") from None
    return (
        tomlkit.dumps(settings)
        if toml
        else json.dumps(settings, indent=2, ensure_ascii=False) + "\n"
    )


def _save(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with disk.replacing(path) as file:
        file.write(text.encode())
        if path.exists():
            os.fchmod(file.fileno(), path.stat().st_mode)
