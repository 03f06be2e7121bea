"""A small gate on ranking. The texts are made up for it, and the labels are model-labelled."""

import random
from statistics import mean

from scema_memory.embedding.minilm import MiniLM
from tests.support import DAY, START, ids

BEARS_ON = {
    "I get seasick on any kind of boat.": "Can you suggest a ferry to the Greek islands?",
    "I am allergic to shellfish.": "What should I order at a seafood restaurant?",
    "I cannot stand horror films.": "Recommend a movie for Halloween night, please.",
    "I only wear shoes with flat soles.": "I need footwear for a wedding. Any ideas?",
    "I prefer paper books to screens.": "Which e-reader should I buy?",
    "I avoid caffeine after noon.": "What could I drink to stay awake this evening?",
    "I never lend money to friends.": "A friend asked me for a loan, what should I say?",
    "I hate early flights.": "Help me book a plane ticket to Lisbon.",
    "I dislike houseplants that need daily watering.": "What are some plants for my office?",
    "I refuse to use statically typed languages.": "Suggest a programming language to learn.",
}
ANSWERS = {
    "The staging database is backed up at 02:00.": "when does the staging backup run?",
    "Invoices over 5,000 need a second signature.": "who must approve large invoices?",
    "The spare key hangs behind the boiler.": "where is the extra key?",
    "Ticket OPS-2291 was a full disk on the mail host.": "what was OPS-2291?",
    "The vet said the cat weighs 4.2 kilos.": "how heavy is the cat?",
    "We retry failed webhooks three times.": "webhook retry policy",
}
CHANGES = [
    (
        "My gym is on Harbour Street.",
        "I switched to the gym by the station.",
        "which gym do I go to?",
    ),
    ("The standup is at 9:30.", "The standup is at 10:15.", "what time is the standup?"),
    (
        "I love jazz.",
        "I used to love jazz, but it bores me these days.",
        "how do I feel about jazz?",
    ),
    ("Builds run on Jenkins.", "We migrated the builds to Buildkite.", "where do builds run?"),
]
OFF_TOPIC = [
    *("who composed the Magic Flute?", "derive the quadratic formula", "capital of Mongolia"),
    *("how is steel hardened?", "offside rule in football", "explain the Doppler effect"),
]
TOPICS = [
    "islands",
    "restaurants",
    "movies",
    "weddings",
    "books",
    "coffee",
    "loans",
    "flights",
    "plants",
    "languages",
]


def filled(store):
    chance = random.Random(0)
    rows = [{"text": text, "id": text} for text in (*BEARS_ON, *ANSWERS)]
    for n, topic in enumerate(TOPICS * 6):
        question = f"Tell me about {topic} in chapter {n}."
        answer = f"Here is an overview of {topic}. There are many {topic} to choose from. " * 5
        rows += [{"text": text, "session": str(n)} for text in (question, answer)]
    rows = [row | {"at": START - chance.randrange(200) * DAY} for row in rows]
    for old, new, _ in CHANGES:
        rows += [
            {"text": t, "id": t, "at": START - days * DAY} for t, days in ((old, 90), (new, 40))
        ]
    store.remember_many(rows)
    return lambda query: ids(store.context(query, max_tokens=100_000, k=5).hits)


def test_the_default_model_keeps_its_marks(real):
    shown = filled(real)
    assert mean(text in shown(query)[:3] for text, query in BEARS_ON.items()) >= 0.9
    assert [shown(query)[0] for query in ANSWERS.values()] == list(ANSWERS)
    assert [shown(query)[:2] for *_, query in CHANGES] == [[new, old] for old, new, _ in CHANGES]
    assert mean(not shown(query) for query in OFF_TOPIC) >= 0.8


def test_a_model_without_token_vectors_loses_no_answer_to_the_floor(opened):
    class Plain:
        """The default model's vectors, on another scale: everything is alike, as with E5."""

        def embed_query(self, text):
            return [*MiniLM().embed_query(text).vector, 2.0]

        def embed_documents(self, texts):
            return list(map(self.embed_query, texts))

    shown = filled(opened(model=Plain()))
    assert mean(text in shown(query) for text, query in (BEARS_ON | ANSWERS).items()) >= 0.9
    assert mean(not shown(query) for query in OFF_TOPIC) >= 0.8
