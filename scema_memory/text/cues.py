"""What the wording of an English text shows about it, whatever its topic."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import partial

from scema_memory.text.terms import distinct_terms

_pattern = partial(re.compile, flags=re.IGNORECASE)

# Of a memory

_YOU, _WE = distinct_terms("you your"), distinct_terms("I me my we our")
_OWN = _WE - distinct_terms("me")  # "tell me" says nothing of the speaker
# The state that a change leads to, in the words of a question about it.
_STATES = {
    re.compile(r"\b([Mm]oved|[Rr]elocated) (back )?to [A-Z]"): distinct_terms("live"),
    _pattern(r"\b(joined|hired|new job|quit)\b"): distinct_terms("work job"),
    _pattern(r"\b(switched|migrated)\b"): distinct_terms("use"),
}
_CHANGE = _pattern(
    r"\b(no longer|any ?more|used to|instead|now(adays)?|from now|these days|lately|as of"
    r"|(mov|switch|chang|replac|migrat|renam|updat|upgrad|downgrad|relocat|shift|rais|lower)ed"
    r"|became|quit|joined|sold|stopped|dropped|took over|turns out|correction|actually)\b"
)
_STANCE = _pattern(
    r"(^\W*|\b(I|we|user)\b[^.?!]{0,80}?\b)(prefer|dislike|love|hate|detest|despise|enjoy|avoid"
    r"|refuse|allerg|averse|aversion|intoleran|priorit|favou?rite|a fan of|interested in|diet\b)"
    r"|(^\W*|\b(I|we|user) (\w+ly |do not |don.t )?)"
    r"(likes?|never|always|only|can.?not|can.t|won.t)\b"
)
_RULE = _pattern(
    r"\b(always|never|must|should|only|don.t|do not|prefers?|uses?|requires?|needs?)\b"
)
_TIME = _pattern(
    r"\b(yesterday|today|tomorrow|tonight|ago|recently|just|since|(19|20)\d\d"
    r"|(last|next|this) (\w+day|week\w*|month|year|night|spring|summer|autumn|fall|winter))\b"
)


def addressing(counts: Counter[int]) -> int:
    """How much a turn is about its listener and not its speaker, in per cent, by its pronouns."""
    you = sum(counts[term] for term in counts.keys() & _YOU)
    return you and 100 * you // (you + sum(counts[term] for term in counts.keys() & _WE))


def is_personal(terms: Iterable[int]) -> bool:
    """Whether its speaker speaks of themselves."""
    return not _OWN.isdisjoint(terms)


def tells_a_change(text: str) -> bool:
    return bool(_CHANGE.search(text))


def states_reached(text: str) -> set[int]:
    """Terms that it implies and may lack: who has moved to a town lives there."""
    return {term for pattern, terms in _STATES.items() if pattern.search(text) for term in terms}


def takes_a_stance(text: str) -> bool:
    """Whether it states what someone likes, avoids or cannot have."""
    return bool(_STANCE.search(text))


def states_a_rule(text: str) -> bool:
    """Whether it says how things are to be done, and not what was done once."""
    return bool(_RULE.search(text))


def tells_a_time(text: str) -> bool:
    return bool(_TIME.search(text))


# Of a query

_REQUEST = _pattern(
    r"\b(recommend(ations|ed (?=\w+s\b))?|suggest(ions)?|advice|tips|ideas|please|help me|for me"
    r"|(should|can|could|shall) (I|we)|(I|we) (should|can|could)|(can|could|would|will) you"
    r"|I('d| would) like|I (want|need)|I('m| am) (looking|planning|trying|interested|thinking)"
    r"|how do I(?! feel)|what are (some|good)(?! of \w+'s)|(is|are|'s|be) (a good|the best))\b"
    r"|^\W*(book|plan|order|find me|get me|give me|pick me|choose)\b"
)
_RECOLLECTION = _pattern(r"\b(remind me|remember|recall|look up|you (said|told|gave|mentioned))\b")
_PAST = _pattern(
    r"\b(wh(at|ere|o|en|ich|y)|how)\b[^.?!]{0,40}?\b(did|was|were|had)\b|^\W*(did|was|were)\b"
    r"|\b(what|which|where|how many)\b[^.?!]{0,40}?\b(has|have) (I|we|(?-i:[A-Z])\w+)\b|\btimes\b"
    r"|\b(used to|previous(ly)?|former(ly)?|original(ly)?|at first)\b|\b(before|earlier)\W*$"
)
_FORMER = _pattern(r"\b(previously|formerly|originally|did \w+ use to|before\W*$)")
_NOW = _pattern(r"\b(now|current(ly)?|latest|most recent(ly)?|these days|still|decided?|end up)\b")
_QUESTION = _pattern(r"\?|^\W*(wh(at|ere|o|en|ich|y)|how|is|are|do|does)\b")
_WHEN = _pattern(r"^\W*(when|how long|(in |on )?(which|what) (year|month|day|date))\b")
_DOINGS = distinct_terms(
    "do done happen going on coming up plan schedule agenda calendar due work get got anything "
    "something thing event news new tell remind show list summarise summarize summary recap all"
)


def is_a_request(query: str) -> bool:
    """Whether it asks for something to be done or proposed, and not for a fact."""
    return bool(_REQUEST.search(query)) and not _RECOLLECTION.search(query)


def is_about_the_past(query: str) -> bool:
    return bool(_PAST.search(query)) and not _NOW.search(query)


def asks_for_the_former(query: str) -> bool:
    return bool(_FORMER.search(query))


def is_a_question(query: str) -> bool:
    return bool(_QUESTION.search(query))


def asks_when(query: str) -> bool:
    return bool(_WHEN.search(query))


def names_no_topic(terms: set[int]) -> bool:
    """Whether the words, as in "what happened?", would fit any memory."""
    return terms <= _DOINGS
