"""What a text says, without how it is written. Two texts with one gist are copies."""

import re

_FILLERS = frozenset(
    ["a", "an", "the", "is", "are", "that", "very", "really", "just", "also", "please"]
)
# Around a word. Signs, symbols and a question mark change what is said, and so they stay.
_PUNCTUATION = re.compile(r"""(?<!\S)["'“‘(]+|(?<=[\w?+#%])[.,;:!"'”’)]{1,4}(?!\S)""")


def gist(text: str) -> str:
    """Another number, name, sign, tense or order of words, or a "not", gives another."""
    first, *rest = _PUNCTUATION.sub("", text).split() or [""]
    words = [first.lower() if first.istitle() else first, *rest]
    return " ".join(word for word in words if word not in _FILLERS) or text
