"""The faults that aim at an offer and at a draw. Each stops beat at a row that the test holds."""

import contextlib
import signal
from datetime import UTC, datetime, timedelta

from loadtests.faults.scene import Scene
from loadtests.shop import FILL_RAFFLE, audit, wait_for

ENTRIES, UNITS = 20_000, 50
# A statement may come in one message with others, so it is looked for anywhere in the text.
_BLOCKED = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query ~ %s"
_MARKING_WINNERS = "UPDATE orders_entry SET state = 'won'"


def kill_an_offer(scene: Scene) -> str:
    waiting = "SELECT 1 FROM orders_entry WHERE sale_id = %s AND state = 'waiting'"
    for _ in range(10):
        wait_for(lambda: scene.sql(waiting, scene.sale_id), 10)
        with (
            contextlib.suppress(TimeoutError),
            scene.holding(f"{waiting} FOR UPDATE", scene.sale_id),
        ):
            wait_for(lambda: scene.sql(_BLOCKED, _MARKING_WINNERS), 2)
            wait_for(lambda: "locked" in scene.tail(scene.sale_id), 0.5)
            _kill_beat_at(scene, _MARKING_WINNERS, seconds=0.5)
            return "Redis had given a unit to an entry, and PostgreSQL had not committed that"
    raise TimeoutError("No offer was caught before its commit.")


def kill_a_draw(scene: Scene) -> str:
    later = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    raffle = scene.shop.create_sale(UNITS, entry="raffle", draw_at=later)
    scene.sql(f"{FILL_RAFFLE} RETURNING 1", raffle, ENTRIES)
    entries = "SELECT FROM orders_entry WHERE sale_id = %s FOR UPDATE"
    try:
        with scene.holding(entries, raffle):
            with scene.holding("LOCK orders_draw IN SHARE MODE"):
                scene.sql(
                    "UPDATE inventory_sale SET draw_at = now() WHERE id = %s RETURNING 1", raffle
                )
                _kill_beat_at(scene, 'INSERT INTO "orders_draw"')
            _kill_beat_at(scene, "UPDATE orders_entry SET state = 'waiting'")
            scene.shop.operate("POST", f"sales/{raffle}/pause").raise_for_status()
        wait_for(lambda: scene.shop.sale(raffle).get("draw_state") == "drawn", every=0.2)
        with scene.holding(entries, raffle):
            scene.shop.operate("POST", f"sales/{raffle}/resume").raise_for_status()
            _kill_beat_at(scene, _MARKING_WINNERS)
        _check_the_raffle(scene, raffle)
    finally:
        scene.sql(
            "UPDATE orders_order SET status = 'cancelled' WHERE sale_id = %s RETURNING 1", raffle
        )
        scene.put_away(raffle)
    return "beat died while it published, ranked and placed a raffle"


def _check_the_raffle(scene: Scene, raffle: int) -> None:
    wait_for(lambda: len(scene.shop.orders(raffle)) >= UNITS, every=0.2)
    said = scene.stack.run("verify_draw", "--url", f"{scene.stack.url}/api/v1/sales/{raffle}/draw")
    if f"have won: {UNITS}. Entries ahead of a winner that have not: 0." not in said.stdout:
        scene.findings.append(f"the draw is wrong: {said.stdout}{said.stderr}")
    scene.findings += audit(scene.stack, raffle)["broken"]


def _kill_beat_at(scene: Scene, statement: str, seconds: float = 30) -> None:
    wait_for(lambda: scene.sql(_BLOCKED, statement), seconds)
    scene.signal("beat", signal.SIGKILL)
    # PostgreSQL would notice the death only when the lock is free again.
    scene.sql(_BLOCKED.replace("SELECT 1", "SELECT pg_terminate_backend(pid)"), statement)
