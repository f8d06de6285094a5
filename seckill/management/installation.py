"""Seckill's top-level packages have common names, so it checks that it finds its own.

This module imports none of them, and nothing outside the standard library.
"""

import importlib.metadata
import importlib.util
from pathlib import Path

PACKAGES = ("config", "idgen", "inventory", "orders")
_REMEDY = (
    "Seckill is a service: install it in an environment of its own, and start it from a folder, "
    "and with a PYTHONPATH, that holds none of " + ", ".join(PACKAGES) + "."
)


def require_own_packages() -> None:
    """Exits if one of Seckill's packages is found somewhere else first."""
    ours = Path(__file__).resolve().parents[2]
    for name in PACKAGES:
        spec = importlib.util.find_spec(name)
        if spec and spec.origin and Path(spec.origin).resolve().parents[1] != ours:
            raise SystemExit(f"{spec.origin} shadows Seckill's package {name}. {_REMEDY}")


def require_own_files() -> None:
    """Exits if another distribution was installed over one of Seckill's packages."""
    for distribution in importlib.metadata.distributions():
        record = "\n" + (distribution.read_text("RECORD") or "")
        for name in PACKAGES:
            if f"\n{name}/__init__.py," in record and distribution.name != "seckill":
                raise SystemExit(f"{distribution.name} shadows Seckill's package {name}. {_REMEDY}")
