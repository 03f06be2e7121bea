"""Each format is a module with `recognises(source)` and `drafts(source)`."""

from types import ModuleType
from typing import Literal

from scema_memory.exchange.formats import (
    chatgpt,
    claude,
    claude_code,
    codex,
    csv,
    markdown,
    messages,
    rows,
)

Format = Literal["markdown", "chatgpt", "claude", "claude-code", "codex", "messages", "csv", "rows"]
FORMATS: dict[Format, ModuleType] = {
    "markdown": markdown,
    "chatgpt": chatgpt,
    "claude": claude,
    "claude-code": claude_code,
    "codex": codex,
    "messages": messages,
    "csv": csv,
    "rows": rows,
}
"""In the order in which they are tried."""
