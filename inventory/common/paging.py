"""Cuts a long run of items into pages, so that no statement or script call grows without bound."""

import itertools
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

PAGE_ITEMS = 1000


def in_pages(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while page := list(itertools.islice(remaining, PAGE_ITEMS)):
        yield page
