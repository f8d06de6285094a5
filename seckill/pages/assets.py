"""Gives the pages' scripts and style addresses that change whenever any of them does.

A browser may therefore keep them for good. Each page has one script, which `scripts/bundle` has
built from its modules. The bundles are committed, so nobody who runs Seckill needs a bundler.
"""

import functools
import hashlib
from pathlib import Path
from urllib.parse import quote

from inventory.common.features import collect

FOLDER = Path(__file__).parents[1] / "static/seckill"
_OWN = ("icon.svg", "no-picture.svg", "shop.css", "orders.min.js", "sale.min.js", "sales.min.js")
FILES = {path.name: path for path in [*map(FOLDER.joinpath, _OWN), *collect("assets", "FILES")]}
_TYPES = {".css": "text/css", ".js": "text/javascript"}
TYPES = {name: _TYPES[path.suffix] for name, path in FILES.items() if path.suffix in _TYPES}


@functools.cache
def content_of(name: str) -> str:
    return FILES[name].read_text(encoding="utf-8")


@functools.cache
def version() -> str:
    return hashlib.sha256("".join(map(content_of, TYPES)).encode()).hexdigest()[:12]


def url_of(name: str) -> str:
    """Returns a file's address. A picture is so small that it is put into a data: URL."""
    if name.endswith(".svg"):
        return "data:image/svg+xml," + quote(content_of(name).strip(), " /=:")
    return f"/static/seckill/{version()}/{name}"
