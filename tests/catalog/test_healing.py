"""Whatever happens to the disposable folders or to the log, answers follow the log."""

import os
import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from scema_memory.catalog.slots import point_id
from tests.support import START, cli, ids, logs

QUERIES = ["apple", "pear 7", "plum 12 apple"]


@pytest.fixture
def filled(store):
    fruit = ["apple", "pear", "plum"]
    store.remember_many({"id": f"m{n}", "text": f"{fruit[n % 3]} {n}"} for n in range(90))
    store.believe("apple trees", id="b")
    store.sync()
    return store


def answers(store):
    return [[(hit.id, hit.score) for hit in store.recall(query)] for query in QUERIES]


@pytest.mark.parametrize("folders", [["index"], ["cache"], ["index", "cache"]])
@pytest.mark.parametrize("while_open", [True, False])
def test_deleting_a_disposable_folder_changes_no_answer(filled, root, folders, while_open):
    expected, before = answers(filled), logs(root)
    if not while_open:
        filled.close()
    for folder in folders:
        shutil.rmtree(root / folder)
    assert answers(filled) == expected
    assert filled.verify().ok and logs(root) == before


@pytest.mark.parametrize("pattern", ["index/catalog.sqlite", "cache/*.sqlite", "index/*/epi*/**/*"])
@pytest.mark.parametrize("keep", [0, 1])
def test_garbage_heals_with_one_message(filled, root, caplog, pattern, keep):
    expected = answers(filled)
    filled.close()
    for path in filter(os.path.isfile, root.glob(pattern)):
        path.write_bytes(random.Random(0).randbytes(keep * min(path.stat().st_size, 100_000)))
    assert answers(filled) == expected
    assert len(caplog.records) == 1


def test_damage_to_any_one_file_of_a_shard_is_noticed(filled, root):
    expected, chance = answers(filled), random.Random(0)
    for _ in range(8):
        filled.close()
        files = sorted(filter(os.path.isfile, root.glob("index/*/episodic/*/shard/**/*")))
        with open(chance.choice(files), "r+b") as file:
            file.write(chance.randbytes(64))
        assert answers(filled) == expected


@pytest.mark.parametrize(
    "damage",
    [
        *(
            f"passages SET {change}"
            for change in ("text = NULL", "terms = x'01'", "point = -point")
        ),
        *(
            f"memories SET {change}"
            for change in ("names = x''", "keys = x'01'", "confidence = 'x'")
        ),
    ],
)
def test_a_catalog_with_damaged_columns_is_folded_again(filled, root, damage):
    expected = answers(filled)
    filled.close()
    with closing(sqlite3.connect(root / "index/catalog.sqlite")) as sql, sql:
        sql.execute(f"UPDATE {damage}")
    shutil.rmtree(next(root.glob("index/qdrant-*")))
    assert answers(filled) == expected


def test_damaged_cache_entries_are_embedded_again(filled, root):
    expected = answers(filled)
    filled.close()
    with closing(sqlite3.connect(next(root.glob("cache/*.sqlite")))) as sql, sql:
        sql.execute("UPDATE vectors SET data = zeroblob(length(data))")
    assert answers(filled) == expected


@pytest.mark.usefixtures("engine")
class TestALogChangedFromOutside:
    def test_a_line_edited_in_place_at_equal_length_and_time(self, filled, root):
        path = root / "memory/semantic.jsonl"
        status = path.stat()
        with open(path, "r+b") as file:
            data = file.read().replace(b"apple", b"mango")
            file.seek(0)
            file.write(data)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        assert filled.recall("mango")[0].text == "mango trees"
        assert filled.verify().ok

    def test_unsynced_bytes_lost_leave_the_index_ahead(self, filled, root):
        path = root / "memory/episodic.jsonl"
        os.truncate(path, path.read_bytes().index(b'{"id":"m3"'))
        assert sorted(ids(filled.recall("apple"))) == ["b", "m0", "m1", "m2"]

    def test_a_backup_restored_and_grown_past_the_old_position(
        self, filled, opened, root, tmp_path
    ):
        other = opened(tmp_path / "other")
        other.remember_many({"id": f"n{n}", "text": f"quince {n}"} for n in range(200))
        os.replace(other.root / "memory/episodic.jsonl", root / "memory/episodic.jsonl")
        assert filled.recall("quince 150")[0].id == "n150"
        assert not [id for id in ids(filled.recall("apple", k=300)) if id.startswith("m")]


def test_an_older_copy_of_the_index_catches_up(filled, root, tmp_path):
    filled.close()
    shutil.copytree(root / "index", tmp_path / "older")
    filled.forget("b")
    filled.remember("apple", id="new")
    filled.recall("apple")
    filled.close()
    shutil.rmtree(root / "index")
    shutil.copytree(tmp_path / "older", root / "index")
    found = ids(filled.recall("apple", k=200))
    assert found[0] == "new" and "b" not in found


def test_verify_names_a_point_that_differs_and_rebuild_mends_it(engine, filled):
    index = filled._setup.open().index

    def tamper(current):
        collection = current.collections["semantic"]
        [point] = collection.points(
            [point_id(index.live.read(lambda c: c.row("default", "b")).slot)]
        )
        wrong = point._replace(payload=point.payload | {"last_used_at": START - 1})
        collection.apply([wrong], [], collection.mark, collection.mark)

    index.searching(["semantic"], tamper)
    report = filled.verify()
    assert (report.ok, report.mismatches) == (
        False,
        ["semantic: 'b' in 'default' differs in the index"],
    )
    filled.rebuild(kind="semantic")
    assert filled.verify().ok


def test_verify_exits_non_zero_when_the_catalog_differs(real, root):
    real.remember("alpha")
    real.close()
    with closing(sqlite3.connect(root / "index/catalog.sqlite")) as sql, sql:
        sql.execute("UPDATE memories SET forgotten = 1")
    done = cli(root, "verify")
    assert done.returncode == 1 and b"memories differ" in done.stdout
    assert cli(root, "rebuild").returncode == cli(root, "verify").returncode == 0
