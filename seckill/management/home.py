"""Reads and writes SECKILL_HOME, the folder of local data, logs and generated settings.

The settings include secrets, so only their owner may read the file, and it is replaced in one step.
"""

import fcntl
import io
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import environ
from django.core.exceptions import ImproperlyConfigured

_SETTING = re.compile(r"(export )?[A-Za-z_0-9]+=")


@dataclass(frozen=True)
class Home:
    path: Path

    @classmethod
    def current(cls) -> "Home":
        return cls(Path(os.environ.get("SECKILL_HOME") or "~/.seckill").expanduser().absolute())

    @property
    def settings_file(self) -> Path:
        return self.path / "settings.env"

    @property
    def lock_file(self) -> Path:
        return self.path / "lock"

    def directory(self, name: str) -> Path:
        (self.path / name).mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.path / name

    def read(self) -> dict[str, str]:
        class Reader(environ.Env):
            ENVIRON: dict[str, str] = {}

        Reader.read_env(io.StringIO("\n".join(self._lines_of_settings())))
        return Reader.ENVIRON

    def of_the_running_stack(self) -> dict[str, str]:
        """Returns the settings that `up` gave its processes, so that other commands have them too.

        They are in its lock, and count only while that is held.
        """
        try:
            with self.lock_file.open() as lock:
                if text := lock.read():
                    fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return json.loads(text)
        except (FileNotFoundError, NotADirectoryError):
            pass
        return {}

    def _lines_of_settings(self) -> Iterator[str]:
        """Refuses a file or a line that django-environ would skip, leaving defaults in force."""
        try:
            text = self.settings_file.read_text(encoding="utf-8-sig")
        except (FileNotFoundError, NotADirectoryError):
            return
        except (OSError, UnicodeError) as error:
            raise ImproperlyConfigured(f"{self.settings_file} cannot be read. {error}") from error
        for number, line in enumerate(text.splitlines(), 1):
            if _SETTING.match(line):
                yield line
            elif line.strip() and not line.strip().startswith("#"):
                raise ImproperlyConfigured(
                    f"Line {number} of {self.settings_file} is not valid. "
                    "Write NAME=value on one line, with no space before the =."
                )

    def update(self, values: Mapping[str, str]) -> None:
        lines = (f"{name}='{value}'\n" for name, value in {**self.read(), **values}.items())
        write_private(self.settings_file, "".join(lines))


def write_private(path: Path, text: str) -> None:
    draft = path.with_name(f"{path.name}.new")
    draft.touch(mode=0o600)
    draft.write_text(text)
    draft.replace(path)
