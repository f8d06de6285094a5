"""Stacks that start at the same moment get different ports."""

import subprocess
import sys

from seckill.devstack.ports import free_port

PICK = """from seckill.devstack import ports
ports._RANGE = {0} - 1, {0} + 99
for _ in range(101):
    print(ports.free_port())"""


def test_another_process_is_not_given_a_port_whose_server_has_yet_to_listen():
    ours = free_port()
    other = subprocess.run(
        [sys.executable, "-c", PICK.format(ours)], capture_output=True, text=True
    )
    theirs = other.stdout.split()
    assert "No port from" in other.stderr
    assert len(theirs) == len(set(theirs)) > 50
    assert str(ours) not in theirs
