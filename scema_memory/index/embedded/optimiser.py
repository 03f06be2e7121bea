"""The child process that builds HNSW for a large collection, since Edge holds the GIL throughout.

It catches a draft up from the catalog and the vector cache, optimises it and publishes it as the
base. It never loads a model. Searching processes then move to a copy of the new base.
"""

import json
import os
import sys
from contextlib import closing
from pathlib import Path
from typing import cast

from scema_memory.catalog.live import LiveCatalog
from scema_memory.index.embedded.engine import EdgeEngine
from scema_memory.index.engine import Space
from scema_memory.index.projector import project_cached
from scema_memory.log import disk
from scema_memory.log.root import Root
from scema_memory.model.values import Kind


def _optimise(kind: Kind, root: Root, space: Space) -> None:
    engine = EdgeEngine(root, space)
    with disk.FolderLock(engine.folder), closing(engine.draft(kind, from_base=True)) as draft:
        project_cached(LiveCatalog(root), space, kind, draft)
        draft.optimise_if_due()


if __name__ == "__main__":
    kind, path, scratch, space = sys.argv[1:]
    os.nice(10)
    _optimise(cast(Kind, kind), Root(Path(path), Path(scratch)), Space(*json.loads(space)))
