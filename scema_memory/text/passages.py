"""A long text as passages that together hold all of it. The cuts do not depend on the model."""

import re

# In UTF-8 bytes, which track tokens across scripts better than characters do. About 160 tokens
# of English: small models blur anything much longer.
PASSAGE_BYTES = 720
MAX_PASSAGES = 1 << 13

# Where to cut, best first: after a line or sentence, after a word, between characters.
_BREAKS = [
    re.compile(b".*" + ending, re.DOTALL)
    for ending in ("(?:\n|[.!?] |。|！|？)".encode(), rb"\s", rb"(?=[^\x80-\xbf])")
]


def passages(text: str) -> list[str]:
    data = text.encode()
    if len(data) <= PASSAGE_BYTES:
        return [text]
    # Even sizes leave no scrap at the end. A cut is never before the middle of its passage.
    limit = max(PASSAGE_BYTES, 4 * len(data) // MAX_PASSAGES)
    found, start = [], 0
    while (left := len(data) - start) > limit:
        even = left // -(-left // limit)
        window = start + limit // 2, start + min(limit, even + limit // 8)
        end = next(cut.end() for pattern in _BREAKS if (cut := pattern.match(data, *window)))
        found.append(data[start:end].decode())
        start = end
    return [*found, data[start:].decode()]
