"""How long a large programme takes to import."""

import csv
import time
from pathlib import Path

import openpyxl

from loadtests.benchmark import contestants
from loadtests.benchmark.figures import Figures
from loadtests.benchmark.wrk import Wrk, require

ROWS = 10_000
OPTIONS = ("--currency=CNY", "--starts-at=2099-01-01", "--ends-at=2099-01-02")


def imports(wrk: Wrk, figures: Figures, rounds: int) -> None:
    with contestants.seckill(wrk.secret) as ours:
        for _ in range(rounds):
            for label, suffix, variants, more in (
                ("1,000 drafts of 10 variants, CSV", ".csv", 10, []),
                ("10,000 sales, published, XLSX", ".xlsx", 1, ["--publish"]),
            ):
                path = _write(ours.stack.home.path / f"{time.time_ns()}{suffix}", variants)
                started = time.monotonic()
                result = ours.stack.run("import_sales", str(path), *OPTIONS, *more)
                figures.add("Seconds to import 10,000 rows", label, time.monotonic() - started)
                require(f"{ROWS // variants} new" in result.stdout, result.stderr)


def _write(path: Path, variants: int) -> Path:
    rows: list[list[object]] = [["external_id", "name", "sku", "price", "stock"]]
    for number in range(ROWS):
        name = f"{path.stem}-{number // variants}"
        rows.append([name, name, f"SKU-{number}", 9.9, 100])
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    else:
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        book.save(path)
    return path
