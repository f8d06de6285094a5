"""Reads and writes SECKILL_HOME, the folder of local data, logs and generated settings.

The settings include secrets, so only their owner may read the file, and it is replaced in one step.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import environ


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def current(cls) -> "Home":
        return cls(Path(os.environ.get("SECKILL_HOME") or "~/.seckill").expanduser().absolute())

    @property
    def settings_file(self) -> Path:
        return self.path / "settings.env"

    def directory(self, name: str) -> Path:
        (self.path / name).mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.path / name

    def read(self) -> dict[str, str]:
        class Reader(environ.Env):
            ENVIRON: dict[str, str] = {}

        if self.settings_file.is_file():
            Reader.read_env(self.settings_file)
        return Reader.ENVIRON

    def update(self, values: Mapping[str, str]) -> None:
        lines = (f"{name}='{value}'\n" for name, value in {**self.read(), **values}.items())
        write_private(self.settings_file, "".join(lines))


def write_private(path: Path, text: str) -> None:
    draft = path.with_name(f"{path.name}.new")
    draft.touch(mode=0o600)
    draft.write_text(text)
    draft.replace(path)
