"""A presale has a requirement: a field that a buyer's token must have, with a certain value.

The sale's setting is called `required_claim`, after the JWT's word for a field. In the code, a
claim is only ever a purchase that waits in Redis.
"""

import json
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from inventory.models import MAX_NAME_LENGTH


class Requirement(NamedTuple):
    name: str
    value: str

    @classmethod
    def of(cls, setting: Any) -> "Requirement":
        """Read a setting of the form `{"name": ..., "value": ...}`, or raise ValidationError."""
        given = setting if isinstance(setting, dict) else {}
        name, value = given.get("name"), _as_text(given.get("value"))
        if not (_is_name(name) and _is_name(value)):
            message = _("Give a name and a value, each of 1 to %d characters.")
            raise ValidationError(message % MAX_NAME_LENGTH)
        return cls(str(name).strip(), str(value).strip())

    def is_met_by(self, fields: dict[str, Any]) -> bool:
        found = find_field(fields, self.name)
        return self.value in map(_as_text, found if isinstance(found, list) else [found])


def _is_name(text: object) -> bool:
    return isinstance(text, str) and 0 < len(text.strip()) <= MAX_NAME_LENGTH and text.isprintable()


def _as_text(value: object) -> str | None:
    """Spell a value as text, since a token may or may not quote an operator's `true` or `2`."""
    if isinstance(value, str):
        return value
    return json.dumps(value) if isinstance(value, int | float) else None


def find_field(fields: object, name: str) -> object:
    """Find a field whose dots may be part of its name or steps into objects. Longer names win."""
    if not isinstance(fields, dict):
        return None
    if name in fields:
        return fields[name]
    for key in sorted(fields, key=len, reverse=True):
        if name.startswith(f"{key}."):
            found = find_field(fields[key], name[len(key) + 1 :])
            if found is not None:
                return found
    return None


def read_requirement(text: str) -> dict[str, str]:
    name, _sign, value = text.replace("＝", "=").partition("=")
    if not (name.strip() and value.strip()):
        raise ValidationError(_("Write the claim's name and value, as in tier = gold."))
    return {"name": name.strip(), "value": value.strip()}


def write_requirement(setting: object) -> str:
    return " = ".join(Requirement.of(setting)) if setting else ""
