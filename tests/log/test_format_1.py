"""A root as release 0.1.0 wrote it, with every verb, opens whole and is left as it is."""

import json
import shutil
from dataclasses import asdict

from tests.support import SAMPLES, START, ids, logs


def test_it_holds_what_it_did(opened, root, clock):
    shutil.copytree(SAMPLES / "format-1", root)
    expected, before = json.loads((root / "expected.json").read_text()), logs(root)
    clock.now = 1_768_089_600
    store = opened(model=None)
    for found, name in (
        (store.records(), "records"),
        (store.scoped("alice").records(), "records of alice"),
        (store.relations("e1"), "relations of e1"),
    ):
        for item, wanted in zip(found, expected[name], strict=True):
            assert item.model_dump(mode="json").items() >= wanted.items()
    lengths = expected["lines in history"]
    assert {id: len(store.history(id)) for id in lengths} == lengths
    assert sorted(ids(store.recall(k=None, as_of=START))) == expected["ids as of the first day"]
    assert asdict(store.calibration()).items() >= expected["calibration"].items()
    question = "what does the queue run on?"
    assert store.recall(question)[0].id == expected[f"best for {question!r}"]
    assert store.verify().ok and logs(root) == before
