"""What is known of English words. Other languages do without."""

import re

STOP_WORDS = (
    "a about an and any are as at be been being but by can could did do does for from had has "
    "have he her him his how i if in into is it its me my of on or our she should so some "
    "than that the their them then there these they this those to us was we were what when "
    "where which who whom whose why will with would you your"
)
"""Words that frame a question. Negations are not among them."""

_WORD = re.compile(r"(\w+)")
_MUTE = {
    form: " " * len(word)
    for word in (*STOP_WORDS.split(), "s", "m", "re", "ve", "ll")
    for form in (word, word.capitalize())
}

_IRREGULAR = (
    "become became, begin began begun, break broke broken, bring brought, build built, "
    "buy bought, catch caught, choose chose chosen, come came, draw drew drawn, drink drank, "
    "drive drove driven, eat ate eaten, fall fell fallen, feel felt, fight fought, find found, "
    "fly flew flown, forget forgot forgotten, freeze froze frozen, get got gotten, "
    "give gave given, go went gone, grow grew grown, hang hung, hear heard, hide hid hidden, "
    "hold held, keep kept, know knew known, lead led, lose lost, make made, mean meant, meet met, "
    "pay paid, ride rode ridden, run ran, say said, see saw seen, sell sold, send sent, "
    "show shown, sing sang sung, sit sat, sleep slept, speak spoke spoken, spend spent, "
    "stand stood, steal stole stolen, swim swam, take took taken, teach taught, tell told, "
    "think thought, throw threw thrown, understand understood, wake woke, wear wore worn, "
    "win won, write wrote written, child children, man men, person people, woman women"
)
BASE_FORMS = {
    form: base for base, *forms in map(str.split, _IRREGULAR.split(",")) for form in forms
}
"""What no stemmer can know. A question says "did I buy" where the memory says "bought"."""


def muted(text: str) -> str:
    """The text with spaces in place of its stop words."""
    return "".join([_MUTE.get(part, part) for part in _WORD.split(text)])
