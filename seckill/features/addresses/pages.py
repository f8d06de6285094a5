"""Tells the sale page's form the countries, and what each needs. Browsers know their names."""

from seckill.features.addresses.countries import CODES, NEEDED_IN

SALE_PAGE_DATA = [
    ("countries", " ".join(CODES)),
    ("neededIn", {part: " ".join(codes) for part, codes in NEEDED_IN.items()}),
]
