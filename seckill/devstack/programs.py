"""Finds a server program on this machine, or fetches it once from conda-forge."""

import asyncio
import fcntl
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from seckill.devstack.errors import StackError
from seckill.devstack.unprivileged import as_server_user

CHANNEL = "conda-forge"


def installed(name: str, majors: range, also: Iterable[Path] = ()) -> Path | None:
    """Finds the first such program with a fitting major version that the servers' user may run."""
    for candidate in filter(None, [shutil.which(name), *also]):
        program = Path(candidate)
        try:
            output = subprocess.check_output([program, "--version"], text=True, **as_server_user())
        except (OSError, subprocess.CalledProcessError):
            continue
        if (version := re.search(r"(\d+)\.\d+", output)) and int(version[1]) in majors:
            return program
    return None


def fetched(package: str, version: str = "*") -> Path:
    """Installs conda-forge's build of this package if it is missing, and returns its folder."""
    prefix = _cache() / f"{package}-{version.rstrip('.*') or 'any'}"
    complete = prefix / ".complete"
    if complete.exists():
        return prefix
    print(f"Fetching {package} from conda-forge, once.", file=sys.stderr, flush=True)
    umask = os.umask(0o022)  # The servers' user must be able to run the program.
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            asyncio.run(_install(f"{package} {version}", prefix))
            complete.touch()
    except Exception as error:  # py-rattler's errors share no base class.
        reason = " ".join(str(error).split())[:200]
        raise StackError(
            f"Could not fetch {package} from conda-forge ({reason}). Check the network, "
            f"install {package} yourself, or set DATABASE_URL and REDIS_URL."
        ) from error
    finally:
        os.umask(umask)
    return prefix


def _cache() -> Path:
    if os.geteuid() == 0:
        return Path("/var/cache/seckill")  # Root's home is closed to the servers' user.
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "seckill"


async def _install(spec: str, prefix: Path) -> None:
    import rattler

    downloads = prefix.parent / "downloads"
    records = await rattler.solve(
        [CHANNEL],
        [spec],
        gateway=rattler.Gateway(cache_dir=downloads),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records, prefix, cache_dir=downloads, execute_link_scripts=False, show_progress=False
    )
