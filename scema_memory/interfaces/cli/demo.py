"""A short on-call story in a temporary folder. Every figure in it is computed as it is told."""

import os
import shutil
import tempfile
import time
from typing import Any

from pydantic_core import to_json

from scema_memory.interfaces.cli.render import show
from scema_memory.settings import Settings
from scema_memory.store.memory_store import MemoryStore
from scema_memory.text.times import DAY

_QUESTION = "checkout is timing out after a deploy, what do we know?"


class _Clock:
    days_ago = 0.0

    def __call__(self) -> float:
        return time.time() - self.days_ago * DAY


def _live_through(store: MemoryStore, clock: _Clock) -> None:
    checkout: dict[str, Any] = {"subject": "checkout", "source": "on-call"}
    clock.days_ago = 120
    store.remember(
        "Checkout timed out after the deploy of build 212: the database pool was exhausted",
        **{"id": "outage-212", "outcome": "failed", "tags": ["incident"], **checkout},
    )
    steps = ["freeze traffic", "redeploy the last good build", "thaw traffic"]
    store.learn("Roll back a bad checkout deploy", steps, id="rollback", **checkout)
    store.reinforce("rollback", True, evidence="outage-212")
    store.relate("outage-212", "rollback", "fixed_by")
    store.believe("Checkout timeouts come from the payment gateway", id="gateway", **checkout)
    declined = {
        "pool": ("Double the database pool and keep the deploy", 0.4, "outranked"),
        "retry": ("Retry checkout calls that time out", 0.6, "too risky"),
        "cache": ("Serve the basket from a cache", 0.3, "outranked"),
        "region": ("Fail checkout over to the second region", 0.7, "too risky"),
    }
    for name, (statement, projected, reason) in declined.items():
        branch: dict[str, Any] = {"projected": projected, "reason": reason, "id": f"not-{name}"}
        store.decline("outage-212", name, statement, **branch, **checkout)
    pool: dict[str, Any] = {"key": "pool size", **checkout}
    store.believe("The checkout database pool holds 20 connections", id="pool-20", **pool)
    clock.days_ago = 60
    store.believe("The checkout database pool holds 50 connections", id="pool-50", **pool)
    store.contradict("gateway", evidence="the gateway was healthy throughout outage-212")
    store.resolve("outage-212", "pool", 0.55, note="A larger pool held under load", id="pool-test")
    store.resolve("outage-212", "retry", 0.2, note="Retries made the load worse", id="retry-test")
    store.remember("Renewed the TLS certificate of the status page", id="tls", outcome="succeeded")
    clock.days_ago = 30
    store.reinforce("rollback", True, evidence="the rollback drill")
    store.remember("The nightly backup of the ledger ran an hour late", id="backup")
    clock.days_ago = 2
    store.believe("Checkout leaks database connections on each deploy", id="leak", **checkout)
    store.support("leak", evidence="connection counts of builds 212 to 240")
    store.relate("leak", "outage-212", "explains")
    clock.days_ago = 0


def demo(*, as_json: bool, serve: bool = False, **where: Any) -> None:
    told: dict[str, object] = {}

    def tell(name: str, heading: str, result: object) -> None:
        told[name] = result
        if not as_json:
            print(f"\n== {heading}\n")
            show(result)

    for name in Settings.model_fields:  # the story has no business on the user's server
        os.environ.pop(f"SCEMA_{name.upper()}", None)
    clock = _Clock()
    with (
        tempfile.TemporaryDirectory(prefix="scema-demo-") as folder,
        MemoryStore(folder, clock=clock) as store,
    ):
        _live_through(store, clock)
        now = clock()
        hits = store.recall(_QUESTION, k=5, now=now)
        tell("recall", f'Four months on call. Tonight the agent asks: "{_QUESTION}"', hits)
        later = store.recall(_QUESTION, k=3, now=now + 365 * DAY)
        tell(
            "decay", "Asked a year from now, confidence has decayed. Nothing was rewritten.", later
        )
        heading = "A fact has changed. Its key has one current value, and a history."
        tell("timeline", heading, store.timeline("pool size", subject="checkout"))
        tell(
            "brief", "What the agent is told before it asks anything.", store.brief(max_tokens=1200)
        )
        heading = "Branches not taken are counted, and scored only once they are resolved."
        tell("calibration", heading, store.calibration())
        shutil.rmtree(store.root / "index")
        rebuilt = store.rebuild()
        same = store.recall(_QUESTION, k=5, now=now) == hits
        summary = {"points": sum(rebuilt.points.values()), "embedded_again": rebuilt.embedded}
        heading = "The index is deleted, and rebuilt from the log."
        tell("rebuild", heading, summary | {"same_answers": same})
        if as_json:
            print(to_json(told).decode(), flush=True)
        if serve:
            from scema_memory.interfaces.http.serve import serve as run

            run(store, browse=True, **where)
