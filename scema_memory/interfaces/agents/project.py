"""The namespace that a project's hooks and MCP server share."""

import os
from pathlib import Path

from scema_memory.model.values import digest


def project_of(folder: Path) -> Path:
    """The top of the folder's git checkout, or else the folder."""
    folder = folder.resolve()
    return next((top for top in (folder, *folder.parents) if (top / ".git").exists()), folder)


def namespace_of(project: Path) -> str:
    """A worktree has its repository's. Two projects of one name have two."""
    if (link := project / ".git").is_file():
        repository, worktree, _ = os.fsdecode(link.read_bytes()).partition("/.git/worktrees/")
        if worktree:
            project = (project / repository.removeprefix("gitdir: ")).resolve()
    return f"{project.name.encode(errors='replace').decode()}-{digest(str(project))[:6]}"
