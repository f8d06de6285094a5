"""/metrics adds up the counters of a server's web processes, and then reads the stores."""

import os
from pathlib import Path
from typing import Any

from prometheus_client import REGISTRY, generate_latest, multiprocess

from seckill.monitoring.stores import StoreCollector


def render_metrics() -> bytes:
    return generate_latest(_processes()) + generate_latest(StoreCollector())


def _processes() -> Any:
    directory = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
    if directory is None:
        return REGISTRY
    for gauges in Path(directory).glob("gauge_live*.db"):
        pid = int(gauges.stem.rpartition("_")[2])
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            multiprocess.mark_process_dead(pid)  # Otherwise its gauges would be reported for ever.
    return multiprocess.MultiProcessCollector(None)
