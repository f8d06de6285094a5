"""Records who did what, in the admin's History.

An entry is stored in English with its values apart, so that each reader sees it in their own
language and time zone.
"""

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any

from django.contrib.admin.models import CHANGE, LogEntry
from django.contrib.auth.models import User
from django.db.models import Model, QuerySet
from django.utils import timezone, translation
from django.utils.text import capfirst
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from inventory.common.money import trimmed
from inventory.presale import write_requirement
from inventory.slots import Slot

STOCK_CHANGED = _("Stock %(change)s: %(reason)s")
POSTPONED = _("Postponed by %(seconds)s seconds.")
DELETED_MARK = " ✝"  # No real username has a space.
_LISTS_OF_VARIANTS = ("variants", "price", "stock")


def log_action(user: Any, changed: Model, text: Any, **values: object) -> None:
    """`text` is lazily translated, and has a blank for each value."""
    log_actions(user, [changed], text, **values)


def log_actions(user: Any, changed: Sequence[Model], text: Any, **values: object) -> None:
    with translation.override(None):
        did = {"text": str(text), "values": as_stored(values)}
    LogEntry.objects.log_actions(user.pk, changed, CHANGE, _encode({"did": did}))


def log_changes(user: Any, changed: Model, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    LogEntry.objects.log_actions(
        user.pk, [changed], CHANGE, _encode({"set": differences(old, new)})
    )


def as_stored(values: Mapping[str, Any]) -> dict[str, object]:
    return {name: _stored(value) for name, value in values.items()}


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Pairs the old and the new value of each field that both have, and that differs."""
    was, now = as_stored(old), as_stored(new)
    return {name: [was[name], now[name]] for name in now if was.get(name, now[name]) != now[name]}


def stock_change(*, delta: int, reason: str, sku: str = "") -> dict[str, str]:
    """Returns the values that fill the blanks of STOCK_CHANGED."""
    return {"change": f"{delta:+d} {sku}".rstrip(), "reason": reason}


def forget_reasons(entries: QuerySet[LogEntry]) -> None:
    for entry in entries:
        if "reason" in (did := _decode(entry).get("did", {})).get("values", {}):
            did["values"]["reason"] = "…"
            entry.change_message = _encode({"did": did})
            entry.save()


def keep_history_of(instance: User, **signal: Any) -> None:
    """Before a user is deleted, hands their entries to a stand-in who has only their name."""
    entries = LogEntry.objects.filter(user=instance)
    if entries.exists():
        name = f"{instance.get_username()[:130]}{DELETED_MARK}{instance.pk}"
        entries.update(user=User.objects.create_user(name, is_active=False))


def actor_of(entry: LogEntry) -> str:
    name, is_deleted, _pk = entry.user.get_username().partition(DELETED_MARK)
    return gettext("%s (deleted)") % name if is_deleted else name


def describe(entry: Any) -> list[str]:
    """Returns the entry's lines, in the reader's language and time zone."""
    content = _decode(entry)
    if did := content.get("did"):
        return [gettext(did["text"]) % {name: _shown(each) for name, each in did["values"].items()}]
    if content.get("set"):
        return list(differences_in_words(entry.content_type.model_class(), content["set"]))
    return [gettext(entry.get_change_message())]


def label_of(model: Any, name: str) -> str:
    return capfirst(str(getattr(model._meta.get_field(name), "verbose_name", gettext("Variants"))))


def differences_in_words(model: Any, pairs: dict[str, list[Any]]) -> Iterator[str]:
    for name, pair in pairs.items():
        field = model._meta.get_field(name)
        choices = dict(getattr(field, "choices", None) or ())
        if field.many_to_many or name in _LISTS_OF_VARIANTS:
            pair = _without_the_common(*pair)
        old, new = (choices[each] if choices and each in choices else _shown(each) for each in pair)
        yield f"{label_of(model, name)}: {old} → {new}"


def _without_the_common(old: str | None, new: str | None) -> list[str | None]:
    """Keeps only the items that one list has alone, unless just their order differs."""
    were, are = (old or "").split("; "), (new or "").split("; ")
    if set(were) == set(are):
        return [old, new]
    common = {*were} & {*are}
    return ["; ".join(each for each in its if each not in common) or None for its in (were, are)]


def _stored(value: Any) -> object:
    match value:
        case None | "":
            return None
        case bool() | {"time": _} | {"slots": _}:
            return value
        case Decimal():
            return f"{trimmed(value):f}"
        case datetime():
            return {"time": value.timestamp()}
        case {"sku": _}:
            return ", ".join(str(_stored(each)) for each in value.values() if each != "")
        case {"name": _, "value": _}:
            return write_requirement(value)
        case [Slot(), *_]:
            rows = [[_stored(each.starts_at), _stored(each.ends_at), each.units] for each in value]
            return {"slots": rows}
        case [{"sku": _}, *_]:  # Variants keep their order.
            return "; ".join(str(_stored(each)) for each in value) or None
        case list() | QuerySet():
            return "; ".join(sorted(str(_stored(each)) for each in value)) or None
    return str(value)


def _shown(value: Any) -> str:
    match value:
        case None:
            return "–"
        case bool():
            return gettext("Yes") if value else gettext("No")
        case {"time": seconds}:
            time = datetime.fromtimestamp(seconds, timezone.get_current_timezone())
            return f"{time:%Y-%m-%d %H:%M:%S}"
        case {"slots": rows}:
            return "; ".join(
                f"{_shown(start)} – {_shown(end)}" + ("" if units is None else f" ({units})")
                for start, end, units in rows
            )
    return value


def _encode(content: dict[str, Any]) -> str:
    return json.dumps([content], ensure_ascii=False)


def _decode(entry: LogEntry) -> dict[str, Any]:
    """Returns the entry's content, which is empty for older entries in plain text."""
    with contextlib.suppress(ValueError, IndexError):
        return json.loads(entry.change_message)[0]
    return {}
