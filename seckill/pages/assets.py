"""A page's script and style, each as one file, at an address that changes with its content.

A script is its modules, joined in order of need. So their top-level names must differ.
"""

import functools
import hashlib
import re
from pathlib import Path
from urllib.parse import quote

FOLDER = Path(__file__).parents[1] / "static/seckill"
TYPES = {"sale.js": "text/javascript", "sales.js": "text/javascript", "shop.css": "text/css"}
_IMPORT = re.compile(r'^import (?:\{[^}]*\} from )?"\./([\w.]+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


@functools.cache
def content_of(name: str) -> str:
    return "".join(_modules(name, {}).values())


@functools.cache
def version_of(name: str) -> str:
    return hashlib.sha256(content_of(name).encode()).hexdigest()[:12]


@functools.cache
def url_of(name: str) -> str:
    """A picture is small enough to be its own address."""
    if name.endswith(".svg"):
        return "data:image/svg+xml," + quote(_source(name).strip(), " /=:")
    return f"/static/seckill/{version_of(name)}/{name}"


def _source(name: str) -> str:
    return Path(f"{FOLDER}/{name}").read_text(encoding="utf-8")


def _modules(name: str, found: dict[str, str]) -> dict[str, str]:
    if name not in found:
        source = _source(name)
        for needed in _IMPORT.findall(source):
            _modules(needed, found)
        found[name] = _EXPORT.sub("", _IMPORT.sub("", source))
    return found
