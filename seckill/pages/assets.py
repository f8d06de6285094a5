"""Gives the pages' scripts and style addresses that change whenever any of them does.

A browser may therefore keep them for good. The scripts are the browser's own modules, with no build
step. They import each other by relative paths, so each finds the others of its own version. A page
names all that it needs for preloading, so that they are fetched at once and not one after another.
"""

import functools
import hashlib
from pathlib import Path
from urllib.parse import quote

from inventory.common.features import collect

FOLDER = Path(__file__).parents[1] / "static/seckill"
_OF_ALL = ("account", "attempt", "client", "dom", "entries", "facts", "format", "session")
_OF_THE_LISTS = ("holdings", "overview")
_OF_THE_SALE = ("address", "button", "calls", "draw", "render", "state", "view")
# Each page's script is listed with every module that it imports, directly or not.
IMPORTS = {
    "sales.js": [f"{name}.js" for name in _OF_ALL + _OF_THE_LISTS],
    "orders.js": [f"{name}.js" for name in _OF_ALL + _OF_THE_LISTS],
    "sale.js": [f"{name}.js" for name in _OF_ALL + _OF_THE_SALE],
    **dict(collect("assets", "SCRIPTS")),
}
_OF_FEATURES = {path.name: path for path in collect("assets", "FILES")}
TYPES = {
    name: "text/css" if name.endswith(".css") else "text/javascript"
    for name in (*IMPORTS, *IMPORTS["sales.js"], *IMPORTS["sale.js"], "shop.css", *_OF_FEATURES)
}


@functools.cache
def content_of(name: str) -> str:
    return _OF_FEATURES.get(name, Path(f"{FOLDER}/{name}")).read_text(encoding="utf-8")


@functools.cache
def version() -> str:
    return hashlib.sha256("".join(map(content_of, TYPES)).encode()).hexdigest()[:12]


def url_of(name: str) -> str:
    """Returns a file's address. A picture is so small that it is put into a data: URL."""
    if name.endswith(".svg"):
        return "data:image/svg+xml," + quote(content_of(name).strip(), " /=:")
    return f"/static/seckill/{version()}/{name}"
