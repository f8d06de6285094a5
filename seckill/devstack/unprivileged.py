"""Runs PostgreSQL, which refuses to run as root, as `nobody`.

That user may be unable to walk to a home such as /root/.seckill. So the folder is opened first,
and the server reaches it through the inherited descriptor.
"""

import os
import pwd
import sys
from pathlib import Path
from typing import Any

_DESCRIPTOR = 200


def as_server_user() -> dict[str, Any]:
    """Returns the arguments with which `subprocess` runs a program as the servers' user."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": [], "cwd": "/"}


def launcher(folder: Path) -> tuple[list[str], str]:
    """Returns the prefix for a command that works in `folder`, and its path to that folder."""
    if os.geteuid() != 0:
        return [], str(folder)
    return [sys.executable, "-I", __file__, str(folder)], f"/proc/self/fd/{_DESCRIPTOR}"


def main(folder: str, *command: str) -> None:
    user = as_server_user()
    for path in (Path(folder), *Path(folder).iterdir()):
        os.chown(path, user["user"], user["group"], follow_symlinks=False)
    os.dup2(os.open(folder, os.O_RDONLY), _DESCRIPTOR)
    os.chdir(user["cwd"])
    os.setgroups([])
    os.setgid(user["group"])
    os.setuid(user["user"])
    os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
