"""The verbs. Each declares its arguments and hands over; the rules are elsewhere."""

from scema_memory.store.verbs.curating import CuratingVerbs
from scema_memory.store.verbs.keeping import KeepingVerbs
from scema_memory.store.verbs.reading import ReadingVerbs
from scema_memory.store.verbs.writing import WritingVerbs


class Verbs(WritingVerbs, CuratingVerbs, ReadingVerbs, KeepingVerbs):
    """Every front derives from this. One that is not `MemoryStore` replaces each method's body."""
