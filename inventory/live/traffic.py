"""For the console's chart, Redis counts a sale's answers and orders in each recent second."""

import msgspec

from inventory.live.keys import SaleOperation, SaleScript, locate

HISTORY_SECONDS = 300


class RecordTraffic(SaleOperation):
    script = SaleScript("traffic")
    options = {"history_seconds": HISTORY_SECONDS}


def read_traffic(sale_id: int) -> list[dict[str, int]]:
    """The last HISTORY_SECONDS up to the latest activity: {"second": ..., outcome: count, ...}."""
    client, key = locate(sale_id, "traffic")
    seconds = sorted(map(msgspec.json.decode, client.hvals(key)), key=lambda slot: slot["second"])
    return [slot for slot in seconds if slot["second"] > seconds[-1]["second"] - HISTORY_SECONDS]
