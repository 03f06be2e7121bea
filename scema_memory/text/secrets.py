"""Masks what must never be stored. Secrets are known by their shape or by the name they are given.

Randomness alone is no sign, so commit hashes, UUIDs and paths stay.
"""

import re

_SHAPES = (
    r"sk-(?=[\w-]{0,200}\d|ant-|proj-)[\w-]{20,}",  # OpenAI, Anthropic and many others
    r"(?:[sr]k_(?:live|test)|whsec)_\w{16,}",  # Stripe
    r"gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",  # AWS
    r"AIza[\w-]{30,}|ya29\.[\w.-]{30,}|GOCSPX-[\w-]{20,}",  # Google
    r"(?:xox[abeprs]|xapp)-[\w-]{10,}|hooks\.slack\.com/services/[\w/]{20,}",
    r"(?:hf|npm|gsk|r8|dop_v1|shpat|lin_api|ntn|sbp)_[A-Za-z0-9]{30,}",
    r"(?:pypi|xai|pplx|tvly)-(?=[\w-]{0,200}\d)[\w-]{30,}",
    r"SG\.[\w-]{16,64}\.[\w-]{30,}",  # SendGrid
    r"\d{8,10}:AA[\w-]{30,}",  # Telegram
    r"AGE-SECRET-KEY-1\w{50,}",
    r"eyJ[\w-]{8,2000}\.eyJ[\w-]{4,20000}\.[\w-]*",  # a JSON web token
)
_KEY = r"(?:api|access|secret|private|account|auth|license)[_ -]?key|secret|token"
_PASSWORD = r"pass(?:word|wd|phrase)|_pass|_pwd"
_GIVEN = r"""\\?["']?[ \t]{0,4}(?:[:=]|[ ]is[ ])[ \t]{0,4}\\?["'`]?"""
_NO_PLACEHOLDER = r"(?![$<{\[(/~%*.]|\w{1,9}://)"
_RULES = [
    r"(?is)(?P<secret><private>.*?(?:</private>|\Z))",
    r"(?s)(?P<secret>-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]{1,40}-----|\Z))",
    rf"(?:(?<![\w-])|(?<=\\[nt]))(?P<secret>{'|'.join(_SHAPES)})",
    rf"://[^\s:/@]{{0,200}}:{_NO_PLACEHOLDER}(?P<secret>[^\s/]{{1,200}})@",
    r"(?i:bearer|authorization: (?:basic|token)) (?P<secret>(?=\S{0,99}[\d=])[\w.~+/=-]{16,})",
    rf"(?i:{_KEY}){_GIVEN}{_NO_PLACEHOLDER}(?P<secret>(?=[\w.+/=-]{{0,99}}\d)[\w.+/=-]{{12,}}+)(?!\()",
    rf"""(?i:{_PASSWORD})["']? ?[:=] ?["']{_NO_PLACEHOLDER}(?P<secret>[^"'\n]{{4,200}})["']""",
    rf"(?:PASS(?:WORD|WD)?|_PWD|--password)={_NO_PLACEHOLDER}(?P<secret>[^\s\"'`;&]{{4,}})",
    rf"(?i:{_PASSWORD}){_GIVEN}{_NO_PLACEHOLDER}(?P<secret>(?=\S{{0,99}}\d)[^\s\"'`;&]{{6,}})",
]
_COMPILED = [re.compile(rule) for rule in _RULES]
MASK = "[masked]"


def mask(text: str) -> tuple[str, int]:
    """Also returns how many secrets it held."""
    count = 0
    for rule in _COMPILED:
        text, found = rule.subn(_masked, text)
        count += found
    return text, count


def _masked(found: re.Match[str]) -> str:
    start, end = found.span("secret")
    return found.string[found.start() : start] + MASK + found.string[end : found.end()]
