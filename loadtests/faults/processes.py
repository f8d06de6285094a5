"""The faults that kill or freeze one of Seckill's own processes."""

import contextlib
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psutil

from loadtests.faults.crowd import Crowd
from loadtests.faults.scene import HEADS_ROW, OUTAGE_S, OVERDUE, PROMISED_RECOVERY_S, STALLED, Scene
from loadtests.shop import wait_for


def _busiest_web_process(scene: Scene) -> psutil.Process:
    return max(scene.family("web")[1:], key=lambda process: len(process.net_connections()))


def _failed_calls_of_the_edge(scene: Scene) -> int:
    log = scene.stack.home.directory("logs") / "nginx.log"
    return log.read_bytes().count(b"The edge's call failed") if log.exists() else 0


def kill_web(scene: Scene) -> str:
    """nginx hands a dead process's purchases to another, so behind it no buyer need notice."""
    busiest, started = _busiest_web_process(scene), time.monotonic()
    failed_before = _failed_calls_of_the_edge(scene)
    busiest.suspend()  # So that it dies with requests in hand.
    time.sleep(0.3)
    busiest.kill()
    time.sleep(0.3)
    if _failed_calls_of_the_edge(scene) > failed_before:
        return "it had gathered purchases in hand"
    return scene.buyers_noticed(started)


def freeze_web(scene: Scene) -> str:
    busiest, started = _busiest_web_process(scene), time.monotonic()
    busiest.suspend()
    time.sleep(3 * OUTAGE_S)  # Longer than the shop waits for an answer.
    busiest.resume()
    return scene.buyers_noticed(started)


def kill_web_before_its_push(scene: Scene) -> str:
    """A held head keeps each push waiting. The sweep must finish one, and a retry the other."""
    abandoned, retried = scene.open_side_sale(1), scene.open_side_sale(1)
    with contextlib.ExitStack() as second_head:
        second_head.enter_context(scene.holding(HEADS_ROW, retried.sale_id))
        with scene.holding(HEADS_ROW, abandoned.sale_id):
            was_caught = _kill_web_with_a_win_in_hand(scene, [abandoned, retried])
        try:
            ordered = "SELECT 1 FROM orders_order WHERE sale_id = %s"
            wait_for(lambda: scene.sql(ordered, abandoned.sale_id), PROMISED_RECOVERY_S)
        except TimeoutError:
            if was_caught:
                scene.findings.append("the tail that a dead process left was never pushed")
        scene.wait_for_web()
        with scene.frozen("beat"):
            second_head.close()
            wait_for(lambda: retried.try_once("winner", "key").outcome != "unknown", every=0.25)
    for sale in (abandoned, retried):
        if (retry := sale.buy("winner", "key")).outcome != "won":
            scene.findings.append(f"the only buyer of a unit was told {retry.detail}")
    if not was_caught:
        raise TimeoutError("No win was caught before its push.")
    return "Redis had two wins that PostgreSQL lacked"


def _kill_web_with_a_win_in_hand(scene: Scene, sales: list[Crowd]) -> bool:
    def have_wins() -> bool:
        return all(scene.tail(sale.sale_id) == ["purchases"] for sale in sales)

    with ThreadPoolExecutor() as buyers:
        asking = [buyers.submit(sale.try_once, "winner", "key") for sale in sales]
        with contextlib.suppress(TimeoutError):
            wait_for(have_wins, 2)
        were_waiting = not any(each.done() for each in asking)
        scene.signal("web", signal.SIGKILL)
    time.sleep(0.3)  # A push that had already reached PostgreSQL gives up meanwhile.
    return were_waiting and have_wins()


def kill_worker(scene: Scene) -> str:
    def is_stalled() -> bool:
        sockets = [each for process in scene.family("worker") for each in process.net_connections()]
        return bool({each.laddr[1] for each in sockets} & {port for _, port in scene.sql(STALLED)})

    with scene.stall_settlement():
        wait_for(is_stalled, 3)  # The sweep stores orders too.
        scene.signal("worker", signal.SIGKILL)
    return "a worker was storing claims"


def kill_beat(scene: Scene) -> str:
    scene.signal("beat", signal.SIGSTOP)
    try:
        wait_for(lambda: scene.sql(OVERDUE, timedelta()), 10)
    finally:
        scene.signal("beat", signal.SIGKILL)
    return "orders were due to expire"
