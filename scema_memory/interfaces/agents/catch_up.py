"""Downloads the model and indexes a backlog, in a process that no hook waits for."""

import sys
from contextlib import suppress
from pathlib import Path

from scema_memory.errors import ScemaError, StaleError
from scema_memory.interfaces.agents.hook import folder_in, leave_trace
from scema_memory.log.disk import FolderLock
from scema_memory.store.memory_store import MemoryStore

if __name__ == "__main__":
    root = Path(sys.argv[1])
    with suppress(StaleError), FolderLock(folder_in(root), wait=False):  # one at a time
        try:
            with MemoryStore(root) as store:
                store.sync()
        except ScemaError as error:
            leave_trace(root, f"indexing failed: {error}")
