"""Which turns of a transcript are new, though it may have grown, been edited or been compacted.

Equal words do not make equal turns: a second "yes" answers another question. So a turn's id notes
its place in the transcript and the turn before it, and it is known again by those.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from scema_memory.exchange.messages import Turn
from scema_memory.model.values import digest

_DISTINCTIVE = 80  # characters; nobody says so much twice by chance
_OPENING = "0"


class _Seen(NamedTuple):
    number: int
    """In the order of storing."""
    place: int
    content: str
    before: str


def prefix_of(session: str) -> str:
    """What the ids of a session's turns begin with."""
    return f"t{digest(session)[:8]}."


def new_turns(session: str, turns: list[Turn], ids: list[str]) -> Iterator[tuple[str, Turn]]:
    """Each with its id. `ids` are those of the session so far, forgotten ones too."""
    fields = (id.split(".")[1:] for id in ids if id.count(".") == 4)
    stored = sorted(_Seen(int(number), int(place), *rest) for number, place, *rest in fields)
    pairs = {(seen.before, seen.content) for seen in stored}
    unclaimed = defaultdict(list)
    for seen in stored:
        unclaimed[seen.content].append(seen)
    contents = [digest(turn.source, turn.text, turn.at)[:8] for turn in turns]
    number, any_known, previous_known = stored[-1].number if stored else 0, False, False
    for place, (turn, content) in enumerate(zip(turns, contents, strict=True)):
        before, equal = contents[place - 1][:4] if place else _OPENING, unclaimed[content]
        following = contents[place + 1] if place + 1 < len(turns) else ""
        match = next((seen for seen in equal if seen.before == before), None)
        if equal and not match:  # what came before it has been edited or dropped
            edited = any_known and next((seen for seen in equal if seen.place == place), None)
            was_last = equal[-1] == stored[-1] and (previous_known or place <= 1)
            kept = was_last or (content[:4], following) in pairs or len(turn.text) >= _DISTINCTIVE
            match = edited or (equal[-1] if kept else None)
        previous_known = match is not None
        if match:
            equal.remove(match)
            any_known = True
        else:
            number += 1
            yield f"{prefix_of(session)}{number}.{place}.{content}.{before}", turn
