"""Stored text is shown as text: it cannot drive a terminal, reorder a line or start a new one."""

import re
from functools import cache


@cache
def _active(also: str) -> re.Pattern[str]:
    return re.compile(f"[\0-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069{re.escape(also)}]")


def inert(text: str, *, also: str = "") -> str:
    """With such characters as `\\uXXXX`, which inside a JSON string means the same as before."""
    return _active(also).sub(lambda found: f"\\u{ord(found[0]):04x}", text)
