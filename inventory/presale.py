"""A sale's `required_claim`: what a buyer's token must say."""

import json
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from inventory.models import MAX_NAME_LENGTH


class RequiredClaim(NamedTuple):
    name: str
    value: str

    @classmethod
    def of(cls, setting: Any) -> "RequiredClaim":
        """From `{"name", "value"}`. Raises ValidationError."""
        given = setting if isinstance(setting, dict) else {}
        name, value = given.get("name"), _as_text(given.get("value"))
        if not (_is_name(name) and _is_name(value)):
            message = _("Give a name and a value, each of 1 to %d characters.")
            raise ValidationError(message % MAX_NAME_LENGTH)
        return cls(str(name).strip(), str(value).strip())

    def is_met_by(self, claims: dict[str, Any]) -> bool:
        found = _find(claims, self.name)
        return self.value in map(_as_text, found if isinstance(found, list) else [found])


def _is_name(text: object) -> bool:
    return isinstance(text, str) and 0 < len(text.strip()) <= MAX_NAME_LENGTH and text.isprintable()


def _as_text(value: object) -> str | None:
    """An operator who types `true` or `2` cannot say whether the token has it in quotes."""
    if isinstance(value, str):
        return value
    return json.dumps(value) if isinstance(value, int | float) else None


def _find(claims: object, name: str) -> object:
    """A dot may be part of a name, as in a URL, or a step into an object. Longer names go first."""
    if not isinstance(claims, dict):
        return None
    if name in claims:
        return claims[name]
    for key in sorted(claims, key=len, reverse=True):
        if name.startswith(f"{key}."):
            found = _find(claims[key], name[len(key) + 1 :])
            if found is not None:
                return found
    return None
