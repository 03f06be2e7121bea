"""A second catalog, folded from the first line of the log while the live one goes on serving."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from scema_memory.catalog.database import Database, diagnose
from scema_memory.catalog.follower import follow
from scema_memory.catalog.ledger import Ledger, catch_up
from scema_memory.catalog.queries import Catalog
from scema_memory.log import disk
from scema_memory.progress import Progress


@contextmanager
def refolded(ledger: Ledger, progress: Progress) -> Iterator[Catalog]:
    """It holds what the log did when this began. `FileNotFoundError` means: start again."""
    index = ledger.root.index
    with ledger.locked():
        for left in disk.matching(index, "refold-*"):
            with suppress(BlockingIOError), disk.FolderLock(left, wait=False):
                disk.remove(left)
        ledger.root.disposable(index)
        claim = disk.FolderLock(disk.make_folder(index / f"refold-{secrets.token_hex(4)}"))
        stamps = [(log, log.stamp()) for log in ledger.logs.values()]
    with claim:
        try:
            with ledger.locked():  # so that an erasure removes either all of it or nothing yet
                if not claim.holds():
                    raise FileNotFoundError(claim.folder)
                catalog = Catalog(claim.folder / "catalog.sqlite", draft=True)
            with closing(catalog):
                for log, stamp in stamps:
                    follow(catalog, log, stamp, progress)
                yield catalog
        except sqlite3.DatabaseError as error:
            if not claim.holds():
                raise FileNotFoundError(claim.folder) from None
            raise diagnose(error, claim.folder) from error
        finally:
            disk.remove(claim.folder)


def caught_up(ledger: Ledger, catalog: Catalog) -> None:
    """The caller holds the lock."""
    if not (catalog.in_place() and catch_up(catalog, ledger.logs.values())):
        raise FileNotFoundError("the log was replaced")


def replace_catalog(ledger: Ledger, progress: Progress) -> None:
    with refolded(ledger, progress) as catalog:
        assert catalog.path
        with open(catalog.path, "rb") as file:
            disk.sync(file.fileno())  # the long wait comes before the lock
            with ledger.locked():
                caught_up(ledger, catalog)
                disk.sync(file.fileno())
                catalog.close()
                ledger.close()
                Database.delete(ledger.path)
                catalog.path.rename(ledger.path)
