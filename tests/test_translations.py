import io
import re
from pathlib import Path

from babel.messages.extract import extract
from babel.messages.mofile import read_mo
from babel.messages.pofile import read_po
from django.utils.translation.template import templatize

ROOT = Path(__file__).parents[1]
CATALOGUE = ROOT / "seckill/locale/zh_Hans/LC_MESSAGES/django"


def read(reader, suffix):
    with CATALOGUE.with_suffix(suffix).open("rb") as file:
        return {message.id: message.string for message in reader(file) if message.id}


def source_texts():
    for package in ("inventory", "orders", "seckill"):
        for path in [*(ROOT / package).rglob("*.py"), *(ROOT / package).rglob("*.html")]:
            code = path.read_text()
            if path.suffix == ".html":
                code = "\n".join(line.strip() for line in templatize(code).splitlines())
            yield from (found[1] for found in extract("python", io.BytesIO(code.encode())))


def test_every_text_has_a_compiled_chinese_translation_with_the_same_blanks():
    translations, blanks = read(read_po, ".po"), re.compile(r"\{\w+\}|%(?:\(\w+\))?\+?[sd]")
    assert translations.keys() == set(source_texts())
    assert translations == read(read_mo, ".mo")
    for english, chinese in translations.items():
        assert sorted(blanks.findall(english)) == sorted(blanks.findall(chinese))


def test_the_chinese_has_one_word_for_you_and_one_for_the_shop():
    assert re.findall("您|商店|商城", "".join(read(read_po, ".po").values())) == []
