from typing import NamedTuple

from django.utils.translation import gettext as _

MAX_SHOWN = 100


class Fault(NamedTuple):
    row: int  # As the spreadsheet numbers it, or 0 for the whole file.
    column: str  # As the file spells it.
    message: str

    def __str__(self) -> str:
        where = _('Row %(row)d, column "%(column)s": %(message)s')
        return where % self._asdict() if self.row else self.message


class Refused(Exception):
    """Nothing of the file is imported."""

    def __init__(self, faults: list[Fault] | str) -> None:
        faults = [Fault(0, "", faults)] if isinstance(faults, str) else sorted(set(faults))
        self.lines = [str(fault) for fault in faults[:MAX_SHOWN]]
        if len(faults) > MAX_SHOWN:
            self.lines.append(_("And %d more.") % (len(faults) - MAX_SHOWN))
        super().__init__("\n".join(self.lines))
