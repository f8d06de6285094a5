"""Real PostgreSQL and Redis for the whole run. No test can reach a developer's own stores."""

import contextlib
import os

import django
import pytest

from loadtests.shop import throwaway_stack
from seckill.devstack.stack import unconfigured_environment

ORIGIN = "https://shop.example"
SLOW = (
    "seckill/features/campaigns/tests/test_admin.py::test_two_hundred_sales",
    "seckill/features/checkouts/tests/test_checkout_crashes.py",
    "seckill/features/checkouts/tests/test_checkout_histories.py",
    "seckill/features/privacy/tests/test_whole_stack.py",
    "seckill/features/mail/tests/test_mail.py::test_beat_",
    "seckill/features/raffles/tests/test_draw.py::test_a_death_at_any_statement",
    "seckill/features/raffles/tests/test_one_line.py",
    "seckill/features/raffles/tests/test_waiting_list.py::test_a_death_at_any_statement",
    "seckill/features/refunds/tests/test_books.py::test_each_currency",
    "seckill/features/refunds/tests/test_stories.py::test_a_story_ends_the_same_in_every_order",
    "tests/api/test_schema.py::test_schemathesis",
    "tests/browser/test_admin_pages.py::test_no_page_overflows",
    "tests/browser/test_parcel.py",
    "tests/browser/test_storefront.py",
    "tests/browser/test_webkit.py",
    "tests/console/test_every_field.py",
    "tests/inventory/journal/test_faults_of_postgres.py",
    "tests/loadtests/",
    "tests/orders/test_histories.py",
    "tests/pages/test_page_state.py::test_the_walks_catch_a_broken_page",
    "tests/preflight/test_preflight.py::test_the_command_passes_a_real_installation",
    "tests/release/",
    "tests/scripts/",
    "tests/stack/test_compose.py",
    "tests/stack/test_example.py",
    "tests/stack/test_first_sale.py",
    "tests/stack/test_no_features.py",
    "tests/stack/test_rented_",
    "tests/stack/test_restore.py",
    "tests/stack/test_topologies.py",
    "tests/stack/test_up.py",
)
LONGEST = ("browser", "loadtests", "preflight", "stack")  # These folders have the longest tests.
COSTLY = {name: name for name in ("demo_stack", "programs_of", "installed", "branded", "providers")}
COSTLY["node_project"] = "branded"  # Some tests need both.


def pytest_addoption(parser):
    parser.addoption("--histories", type=int, default=20, help="how many seeded histories to run")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a costly fixture go to one process, and the run ends with short tests.

    Those that share the gates come together, since any other test stops the gates.
    """
    for item in items:
        if item.nodeid.startswith(SLOW):
            item.add_marker(pytest.mark.slow)
        for name in {COSTLY[each] for each in item.fixturenames if each in COSTLY}:
            item.add_marker(pytest.mark.xdist_group(name))
    items.sort(key=lambda item: "gate_urls" in item.fixturenames)
    items.sort(key=lambda item: item.path.parent.name not in LONGEST)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A developer may lack a browser or root. CI must run every test, so there a skip fails."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report


def pytest_configure(config):
    if config.getoption("numprocesses") and not hasattr(config, "workerinput"):
        return  # This process only hands out the tests.
    running = contextlib.ExitStack()
    config.add_cleanup(running.close)
    stores = running.enter_context(
        throwaway_stack(
            web=0, workers=0, SECKILL_PURCHASE_RATE="1000/s", SECKILL_CORS_ORIGINS=ORIGIN
        )
    )
    for name in os.environ.keys() - unconfigured_environment().keys():
        del os.environ[name]
    os.environ.update(stores.env)
    django.setup()
    config.pluginmanager.import_plugin("tests.fixtures")
