"""Parses the commands' numeric arguments, so that a bad one gets a usage error."""

import argparse
from collections.abc import Callable


def number(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        digits = text.strip().replace(",", "").replace("_", "")
        if not digits.isdecimal() or len(digits) > 20 or not low <= int(digits) <= high:
            raise argparse.ArgumentTypeError(f"{text!r} is not a number from {low} to {high}")
        return int(digits)

    return parse


port = number(1, 65535)
sale_id = number(1, 2**31 - 1)
