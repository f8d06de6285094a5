"""The core imports no feature. Where features may add to it, it collects their plain lists.

Each list is in a module of the feature's folder:

routes     ROUTES, for the gate and the OpenAPI document
urls       urlpatterns, below /api/v1/
pages      urlpatterns, beside the buyers' pages, and SALE_PAGE_DATA for that page's script
assets     FILES, which are versioned scripts and styles
samples    PICTURE_SETTERS, for the demo
jobs       JOBS, BEFORE_EXPIRY and CHORES, for beat
audit      CHECKS
health     CONDITIONS, METRICS and PREFLIGHT_CALLS
admin      SALE_PAGES, SALE_ACTIONS, CONSOLE_BUTTONS, ORDER_PAGES, ORDER_ACTIONS, ORDER_BUTTONS,
           PAYMENT_ACTIONS and TIMELINE
startup    EVERY_PROCESS and WEB_PROCESS, which check the settings
notices    HANDLERS, for a callback that reports neither a new payment nor a failed one
providers  PROVIDERS, for the sale page and preflight
closing    BEFORE_CANCELLING, for an operator's cancellation
"""

import functools
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from django.conf import settings


@functools.cache
def collect(module: str, name: str) -> list[Any]:
    """Joins the lists of this name, from this module of each feature that has one."""
    paths = (f"{feature}.{module}" for feature in settings.FEATURES)
    modules = (import_module(path) for path in paths if find_spec(path))
    return [item for each in modules for item in getattr(each, name, ())]
