"""Masks what must never be stored. Secrets are known by their shape or by the name they are given.

Randomness alone is no sign, so commit hashes, UUIDs and paths stay.
"""

import re

_SHAPES = (
    r"sk-(?=[\w-]{0,200}\w{16}|ant-|proj-)[\w-]{20,}",  # OpenAI, Anthropic and many others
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
_KEY = r"(?i:(?:api|access|secret|private|account|auth|license)[_ -]?key|secret|token)|[A-Z]_KEY"
_PASSWORD = r"(?i:pass(?:word|wd|phrase)|_pass|_pwd)"
_SET = r"""[\\"'\]*]{0,4}(?:: str)?[ \t]{0,20}(?:=>|[:=])\*{0,2}[ \t]{0,20}"""
_GIVEN = rf"""(?:{_SET}| is:? )\\?["'`]?"""
_VALUE = r"""[^\s"'`;&,\\]"""
# Variables, blanks, paths, and calls or attributes in code.
_NOT_CODE = (
    r"(?![<{\[(~*.]|\$[{(A-Z]|%[(s]|\w{1,9}://|[a-z_]\w{0,80}[(\[]"
    rf"|[a-z_\d]{{0,40}}(?:[./][a-z_][a-z_\d-]{{0,30}}){{1,20}}(?!{_VALUE}))"
)
_RULES = [
    r"(?is)(?<!`)(?P<secret><private>.*?(?:</private>|\Z))",
    r"(?P<secret>-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,9}-----(?=(?s:.){0,200}[\w+/]{20})"
    r"(?s:.)*?(?:-----END [A-Z ]{1,40}-----|\Z))",
    rf"(?:(?<![\w-])|(?<=\\[nt]))(?P<secret>{'|'.join(_SHAPES)})",
    r"://[^\s:/@]{0,200}:(?![<{\[*]|\$[{A-Z]|\d+[?#])(?P<secret>[^\s/]{1,200})@",
    rf"\s(?:-u|--user) [\w.@-]{{1,99}}:{_NOT_CODE}"
    rf"(?P<secret>(?=\S{{0,99}}\d)(?!\d+\b){_VALUE}{{6,}})",
    r"(?i:bearer|authorization: (?:basic|token)) (?P<secret>(?=\S{0,99}[\d=])[\w.~+/=-]{16,})",
    rf"""(?:{_KEY}){_SET}["']{_NOT_CODE}(?P<secret>(?=\S{{0,99}}\d)[^\s"']{{12,500}})["']""",
    rf"(?<!next_)(?<!page_)(?:(?:{_KEY}){_GIVEN}|--(?:api-key|token) ){_NOT_CODE}"
    rf"(?P<secret>(?={_VALUE}{{0,99}}\d){_VALUE}{{12,}})",
    rf"""{_PASSWORD}{_SET}["']{_NOT_CODE}(?P<secret>[^"'\n]{{4,200}})["']""",
    rf"(?:PASS(?:WORD|WD)?: |{_PASSWORD}=(?!None|self|passw)){_NOT_CODE}(?P<secret>{_VALUE}{{4,}})",
    rf"(?:{_PASSWORD}{_GIVEN}|--password ){_NOT_CODE}"
    rf"(?P<secret>(?={_VALUE}{{0,99}}\d){_VALUE}{{6,}})",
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
