"""A finding is one thing that is wrong, with what to do about it. A blocker would harm a sale."""

from enum import StrEnum
from typing import NamedTuple
from urllib.parse import quote

from django.urls import reverse

from seckill.operating.oversights import some_of

MAX_LINKED = 500  # The IDs of more sales might not fit into a URL.


class Page(StrEnum):
    """An operator carries out a cure on one of these pages of the admin."""

    HOME = "admin:index"
    SALES = "admin:inventory_sale_changelist"
    FORM = "admin:inventory_sale_change"
    CONSOLE = "admin:sale_console"


class Finding(NamedTuple):
    check: str  # A program can rely on this name. docs/operations.md lists them.
    is_blocker: bool
    cause: str
    cure: str
    page: Page | None = None  # Without one, the cure takes an engineer.
    sales: tuple[int, ...] = ()

    @property
    def named_sales(self) -> str:
        return some_of(f"#{sale_id}" for sale_id in self.sales)

    @property
    def link(self) -> str:
        """Lead to the cure's page, to the list of its sales, or to a mail for the engineer."""
        if not self.page:
            text = f"{self.cause} {self.named_sales}\r\n{self.cure}"
            return f"mailto:?subject={quote(f'Seckill: {self.check}')}&body={quote(text)}"
        if len(self.sales) <= 1:
            return reverse(self.page, args=self.sales)
        if len(self.sales) > MAX_LINKED:
            return reverse(Page.SALES)
        return f"{reverse(Page.SALES)}?id__in={','.join(map(str, self.sales))}"


def blocker(check: str, cause: str, cure: str, page: Page | None = None) -> Finding:
    return Finding(check, True, cause, cure, page)


def warning(check: str, cause: str, cure: str, page: Page | None = None) -> Finding:
    return Finding(check, False, cause, cure, page)
