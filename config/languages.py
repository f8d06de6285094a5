"""Reads a shop's own translations from SECKILL_LOCALE_PATH.

Each language there is a folder with a .po file. Django reads only compiled files, so they are
compiled into a temporary folder as the process starts, and the shop needs no gettext tools.
"""

import re
import tempfile
from pathlib import Path

import polib
from django.conf.locale import LANG_INFO
from django.utils.translation import to_language, to_locale

BUILT_IN = {"en": "English", "zh-hans": "中文"}
_BLANK = re.compile(r"\{\w+\}|%(?:\(\w+\))?\+?[sd]")


class Translations:
    def __init__(self, path: str) -> None:
        self.names: dict[str, str] = {}  # Each language's name in itself, by its code.
        self.compiled = tempfile.TemporaryDirectory(prefix="seckill-languages-")
        root = Path(path).expanduser()
        for file in sorted(root.glob("*/**/*.po")):
            self._add(to_language(file.relative_to(root).parts[0]).lower(), file)
        if not self.names:
            raise ValueError("It has no folder with a .po file, such as de/django.po.")

    def _add(self, code: str, file: Path) -> None:
        known = LANG_INFO.get(code, {}).get("name_local")
        if code in self.names or not (known or code.partition("-")[0] in LANG_INFO):
            raise ValueError(f"{file} must be the only .po file in a folder such as de or pt_BR.")
        self.names[code] = str(known or code)
        try:
            catalogue = polib.pofile(str(file), encoding="utf-8-sig")
        except OSError as error:
            raise ValueError(str(error)) from error
        for entry in catalogue.translated_entries():
            if sorted(_BLANK.findall(entry.msgid)) != sorted(_BLANK.findall(entry.msgstr)):
                raise ValueError(f"{file} must keep the blanks of: {entry.msgid}")
        catalogue.encoding = "utf-8"
        catalogue.metadata = {"Content-Type": "text/plain; charset=UTF-8"}
        folder = Path(self.compiled.name, to_locale(code), "LC_MESSAGES")
        folder.mkdir(parents=True)
        catalogue.save_as_mofile(str(folder / "django.mo"))
