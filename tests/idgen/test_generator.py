import contextlib
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psutil
import pytest

from idgen import ClockError, IdError, IdGenerator, Layout, LeaseError
from idgen.generator import system_clock_ms
from idgen.lease import REGISTRY_KEY, NodeLease
from inventory.redis.topology import connect
from loadtests.shop import wait_for

LEASE_MS = 500


@pytest.fixture
def url(settings):
    url = settings.REDIS.text.removesuffix("/0") + "/5"
    connect(url).flushdb()
    return url


@pytest.fixture
def generator(url):
    with contextlib.ExitStack() as made:

        def make(**options):
            ids = IdGenerator(connect(url), lease_ms=LEASE_MS, **options)
            return made.enter_context(contextlib.closing(ids))

        yield make


def node(value):
    return Layout().decode(value)[1:3]


def refusal(ids):
    try:
        ids.next_id()
    except IdError as error:
        return error
    return None


def python(url, script):
    head = (
        "import os, sys, time, redis, idgen\n"
        "now = time.time_ns() // 10**6\n"
        f"def make(**options): return idgen.IdGenerator(redis.from_url({url!r}), **options)\n"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-uc", head + script], **pipes)


def test_threads_share_a_generator(generator):
    ids = generator()
    with ThreadPoolExecutor(8) as pool:
        batches = list(pool.map(lambda size: ids.take(size), [1, 700, 5000] * 30))
    assert len({value for batch in batches for value in batch}) == 5701 * 30


def test_forked_children_differ_under_a_frozen_clock(url):
    script = """
ids = make(lease_ms=500, clock_ms=lambda: now)
print(ids.next_id())
for _ in range(2):
    if os.fork() == 0:
        os.write(1, b"%d\\n" % ids.next_id())
        os._exit(0)
os.wait(), os.wait()
"""
    values = [int(line) for line in python(url, script).communicate()[0].split()]
    assert len(set(map(node, values))) == len(values) == 3


def test_twins_with_the_same_settings_host_and_pid_get_different_numbers(generator):
    assert node(generator().next_id()) != node(generator().next_id())


def test_two_processes_with_one_configured_number_do_not_both_issue(generator):
    first, second = (generator(datacenter=2, worker=7) for _ in range(2))
    last = first.next_id()
    assert node(last) == (2, 7)
    with pytest.raises(LeaseError, match="leased to another process"):
        second.next_id()
    first.close()
    wait_for(lambda: not refusal(second))
    assert second.next_id() > last
    assert isinstance(refusal(first), LeaseError)


def test_running_out_of_numbers_is_a_clear_error(generator):
    layout = Layout(time_bits=50, datacenter_bits=0, worker_bits=1)
    assert generator(layout=layout).next_id() != generator(layout=layout).next_id()
    with pytest.raises(LeaseError, match="Every node number"):
        generator(layout=layout).next_id()


def test_the_next_owner_starts_after_the_last_even_with_a_slower_clock(generator):
    first = generator(datacenter=0, worker=0)
    last = first.next_id()
    first.close()
    slower = generator(datacenter=0, worker=0, clock_ms=lambda: system_clock_ms() - 300)
    assert slower.next_id() > last
    slower.close()
    with pytest.raises(ClockError):
        generator(datacenter=0, worker=0, clock_ms=lambda: system_clock_ms() - 60_000).next_id()


def test_a_process_suspended_past_its_lease_issues_nothing(generator, url):
    script = """
ids = make(lease_ms=500, datacenter=0, worker=0)
print(ids.next_id())
input()
try: print(ids.next_id())
except idgen.LeaseError: print("refused")
"""
    sleeper = python(url, script)
    before = int(sleeper.stdout.readline())
    psutil.Process(sleeper.pid).suspend()
    try:
        successor = generator(datacenter=0, worker=0)
        wait_for(lambda: not refusal(successor))
        assert successor.next_id() > before
    finally:
        psutil.Process(sleeper.pid).resume()
    assert sleeper.communicate("\n")[0] == "refused\n"


def test_a_lease_runs_out_by_itself_although_the_clock_stands_still(url, monkeypatch):
    lease = NodeLease(lambda: connect(url), range(1), 60_000, lambda: 0)
    lease.refresh()
    connect(url).hset(REGISTRY_KEY, "opens_ms", 0)  # This ends a new registry's wait.
    lease.refresh()
    assert lease.grant().node == 0
    monkeypatch.setattr(
        "idgen.lease.time", SimpleNamespace(monotonic=lambda: time.monotonic() + 60)
    )
    with pytest.raises(LeaseError, match="ran out"):
        lease.grant()


def test_an_emptied_registry_does_not_give_away_a_live_number(url):
    def lease():
        return NodeLease(lambda: connect(url), range(1), LEASE_MS, system_clock_ms)

    owner, rival = lease(), lease()
    owner.refresh()
    time.sleep(LEASE_MS / 1000 + 0.05)
    owner.refresh()
    connect(url).flushdb()
    rival.refresh()
    with pytest.raises(LeaseError, match="grants no node number"):
        rival.grant()
    for _ in range(8):
        owner.refresh()
        time.sleep(0.1)
    rival.refresh()
    assert owner.grant().node == 0
    with pytest.raises(LeaseError, match="leased to another"):
        rival.grant()


def test_a_restarted_registry_waits_too(generator, url):
    generator().next_id()
    connect(url).hset(REGISTRY_KEY, "server", "the run ID of a server that is gone")
    lease = NodeLease(lambda: connect(url), range(5, 6), 60_000, system_clock_ms)
    lease.refresh()
    with pytest.raises(LeaseError, match="grants no node number"):
        lease.grant()


def test_where_info_is_forbidden_each_new_owner_waits_for_one_lease_period(url, redis):
    redis.acl_setuser("no-info", True, True, keys=["*"], commands=["+@all", "-info"])
    client = connect(re.sub("//.*@", "//no-info:any@", url))
    owner, rival = (NodeLease(lambda: client, range(1), 60_000, system_clock_ms) for _ in "12")
    owner.refresh()
    connect(url).flushdb()
    rival.refresh()
    with pytest.raises(LeaseError, match="waits for one lease period"):
        rival.grant()
    owner.refresh()
    with pytest.raises(LeaseError, match="went to another process"):
        owner.grant()
    connect(url).flushdb()
    with contextlib.closing(IdGenerator(client, lease_ms=LEASE_MS)) as ids:
        wait_for(lambda: not refusal(ids))
