import importlib.util
import shutil
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scema_memory import ModelUnavailableError
from scema_memory.embedding import minilm
from scema_memory.embedding.minilm import MiniLM
from scema_memory.embedding.sentence import SentenceModel
from tests.support import Words, cli_json, ids, python

needs_extra = pytest.mark.skipif(
    not importlib.util.find_spec("sentence_transformers"), reason="the extra is not installed"
)
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
NO_SOCKETS = """
import socket, sys
def refuse(*_, **__): raise OSError("no network")
socket.socket.connect = socket.getaddrinfo = refuse
from scema_memory import MemoryStore, ScemaError
store = MemoryStore(sys.argv[1])
"""


def test_a_vector_does_not_depend_on_its_batch_or_on_threads():
    texts = [f"sentence number {n} " * n for n in range(1, 12)]
    together = MiniLM().embed(texts)
    for text, encoding in zip(texts, together, strict=True):
        assert np.array_equal(MiniLM().embed_query(text).vector, encoding.vector)


@given(
    st.lists(st.text() | st.sampled_from(["Hello?", "it's", "é.", "v1.2,", "猫!"])).map(" ".join)
)
def test_tokenising_word_by_word_gives_the_models_own_tokens(text):
    text = " ".join(text.split())
    by_word = [id for word in text.split() for id in minilm._pieces(word)[0]]
    assert by_word == minilm._tokenizer().encode(text, add_special_tokens=False).ids


def test_only_a_searching_recall_loads_the_model_and_it_needs_no_network_or_torch(root):
    MiniLM().load()
    code = """
store.remember("the deploy failed")
store.recall(), store.stats(), store.calibration()
print("onnxruntime" in sys.modules, store.recall("broken release")[0].text, "torch" in sys.modules)
"""
    done = python(NO_SOCKETS + code, root)
    assert done.stdout == "False the deploy failed False\n", done.stderr


def test_with_no_model_and_no_network_writes_work_and_the_error_says_what_to_do(root, tmp_path):
    code = """
store.remember("kept", id="a")
try:
    store.recall("kept")
except ScemaError as error:
    print(store.get("a").text, error)
"""
    empty = {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    said = python(NO_SOCKETS + code, root, env=empty).stdout
    assert said.startswith("kept") and "scema-memory sync" in said


def test_without_the_extra_the_error_gives_the_install_command(opened, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    store = opened(model="intfloat/e5-small-v2")
    store.remember("kept")
    with pytest.raises(ModelUnavailableError, match="pip install 'sentence-transformers>="):
        store.recall("kept")


def test_another_model_of_the_same_name_and_dimension_gives_right_answers(engine, opened):
    first = opened(model=Words("one"))
    first.remember_many({"id": word, "text": word} for word in ("apple", "pear", "plum"))
    first.sync()
    model = Words("two")
    assert opened(model=model).recall(model.embed_query("pear"))[0].id == "pear"
    assert first.recall(Words("one").embed_query("plum"))[0].id == "plum"


def test_a_supplied_vector_is_never_mixed_into_another_models_space(opened):
    own, model = opened(dimension=256), Words()
    own.remember("apple", id="a", embedding=model.embed_query("pear"))
    assert own.recall(model.embed_query("pear"))[0].relevance > 0.99
    moved = opened(model=model)
    assert moved.recall(model.embed_query("apple"))[0].relevance > 0.99
    assert moved.recall(model.embed_query("pear"))[0].relevance < 0.5


class Moody(Words):
    refuses = None

    def embed_documents(self, texts):
        if self.refuses is not None and any(self.refuses in text for text in texts):
            raise RuntimeError("not today")
        return super().embed_documents(texts)


def test_a_memory_written_while_the_model_is_down_is_found_later(opened):
    store = opened(model=(model := Moody()))
    store.sync()
    model.refuses = ""
    store.remember_many([{"text": "apple", "id": "a"}])
    with pytest.raises(ModelUnavailableError, match="not today"):
        store.recall("apple")
    model.refuses = None
    assert ids(store.recall("apple")) == ["a"]


def test_one_text_that_the_model_refuses_blocks_no_other_and_is_reported(opened, caplog):
    store = opened(model=(model := Moody()))
    model.refuses = "poison"
    store.remember_many({"text": word, "id": word} for word in ("apple", "poison", "pear"))
    assert [store.recall(word)[0].id for word in ("pear", "poison")] == ["pear", "poison"]
    assert store.stats().unembedded == 1 and "not today" in caplog.text
    model.refuses = None
    store.sync()
    assert store.stats().unembedded == 0
    assert store.recall(model.embed_query("poison"))[0].id == "poison"


@needs_extra
def test_e5_gets_its_prefixes_and_its_own_zero_of_relevance(opened):
    store = opened(model="intfloat/e5-small-v2", device="cpu")
    store.remember("The database ran out of connections during the deploy", id="db")
    store.remember("Lunch was a cheese sandwich", id="lunch")
    assert ids(store.context("why did the database fail?", max_tokens=500).hits) == ["db"]
    assert store.context("who painted the Sistine Chapel?", max_tokens=500).hits == []
    embedder = store._setup.embedder()
    for encoding, prefixed in (
        (embedder.embed_query("hello"), "query: hello"),
        (embedder.embed(["hello"])[0], "passage: hello"),
    ):
        assert encoding.vector @ embedder._model.encode(prefixed) > 0.9999


@needs_extra
def test_a_move_to_a_multilingual_model_stays_and_reaches_open_handles(opened, root):
    store = opened(model=None)
    store.remember("Der Hund schläft im Garten", id="dog")
    store.remember("Die Rechnung wurde zweimal bezahlt", id="bill")
    store.remember("x " * 300 + "La réunion est annulée", id="meeting")
    store.sync()
    (root / "memory.toml").write_text("# mine\ndecay = 0\n")
    assert opened(model=None).rebuild(model=MULTILINGUAL).embedded == 3
    shutil.rmtree(root / "index")
    assert store.recall("the invoice was paid twice")[0].id == "bill"
    assert store.recall("the meeting is cancelled")[0].id == "meeting"
    assert cli_json(root, "stats")["model"] == store.stats().model == MULTILINGUAL
    assert (root / "memory.toml").read_text().startswith("# mine\ndecay = 0\n")


@needs_extra
def test_a_model_may_be_a_folder_of_another_dimension_or_a_loaded_object(opened, tmp_path):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer("intfloat/e5-small-v2", device="cpu")
    store = opened(model=model)
    store.remember_many([{"text": "a sleeping dog", "id": "dog"}, {"text": "tax returns"}])
    assert store.recall("puppy")[0].id == "dog"
    pooling = type(model[1])(384, pooling_mode=("mean", "cls"))
    SentenceTransformer(modules=[model[0], pooling]).save(str(tmp_path / "wide"))
    store.rebuild(model=str(tmp_path / "wide"))
    assert (store.recall("puppy")[0].id, store.stats().dimension) == ("dog", 768)


@needs_extra
def test_e5_is_known_by_its_card_in_a_folder_of_any_name(tmp_path):
    from huggingface_hub import snapshot_download

    by_name = SentenceModel("intfloat/e5-small-v2", "cpu")
    wanted = by_name.embed_query("hello").vector
    cached = snapshot_download(by_name.name, allow_patterns=["README.md"])
    folder = shutil.copytree(cached, tmp_path.parent / "encoder")
    assert SentenceModel(str(folder), "cpu").embed_query("hello").vector @ wanted > 0.9999


@needs_extra
def test_a_router_sends_queries_and_documents_their_own_ways():
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.models import Dense, Router

    plain = SentenceTransformer(MULTILINGUAL, device="cpu")
    router = Router.for_query_document([plain[0], plain[1], Dense(384, 384)], [plain[0], plain[1]])
    model = SentenceTransformer(modules=[router], device="cpu")
    ours = SentenceModel("routed", loaded=model)
    for encoding, encode in (
        (ours.embed_query("hello"), model.encode_query),
        (ours.embed(["hello"])[0], model.encode_document),
    ):
        assert encoding.vector @ encode("hello", normalize_embeddings=True) > 0.9999
