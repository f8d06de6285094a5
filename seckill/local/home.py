"""SECKILL_HOME: local data, logs and generated settings."""

import fcntl
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import environ

from seckill.local.errors import StackError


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

    def lock(self) -> IO[str]:
        """Held until every process that has the returned file is gone."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = (self.path / "lock").open("w")
        except OSError as error:
            raise StackError(f"{error}. Set SECKILL_HOME to a folder that you own.") from error
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            lock.close()
            raise StackError(
                f"A stack is already running in {self.path}. Stop it, or set another SECKILL_HOME."
            ) from error
        return lock


def write_private(path: Path, text: str) -> None:
    draft = path.with_name(f"{path.name}.new")
    draft.touch(mode=0o600)
    draft.write_text(text)
    draft.replace(path)
