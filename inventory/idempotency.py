"""Shops import `idempotent` from here, so this path stays even if the code behind it moves."""

from inventory.common.errors import Problem
from inventory.common.idempotency import Scope, idempotent

__all__ = ["Problem", "Scope", "idempotent"]
