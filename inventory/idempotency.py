"""The public import path of the `idempotent` decorator, and of the error that it raises."""

from inventory.common.errors import Problem
from inventory.common.idempotency import Scope, idempotent

__all__ = ["Problem", "Scope", "idempotent"]
