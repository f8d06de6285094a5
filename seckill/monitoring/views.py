import ipaddress
import os
from pathlib import Path
from typing import Any

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, generate_latest, multiprocess

from seckill.monitoring.stores import StoreCollector


def metrics(request: HttpRequest) -> HttpResponse:
    if not _is_monitor(request):
        raise Http404
    body = generate_latest(_processes()) + generate_latest(StoreCollector())
    return HttpResponse(body, content_type=CONTENT_TYPE_LATEST)


def _is_monitor(request: HttpRequest) -> bool:
    # What came through a proxy is public, however near the proxy itself is.
    if "X-Forwarded-For" in request.headers or "Forwarded" in request.headers:
        return False
    address = ipaddress.ip_address(request.META["REMOTE_ADDR"])
    return any(address in ipaddress.ip_network(net) for net in settings.SECKILL_METRICS_NETWORKS)


def _processes() -> Any:
    directory = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
    if directory is None:
        return REGISTRY
    for gauges in Path(directory).glob("gauge_live*.db"):
        pid = int(gauges.stem.rpartition("_")[2])
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            multiprocess.mark_process_dead(pid)  # Or its open breaker would be reported for ever.
    return multiprocess.MultiProcessCollector(None)
