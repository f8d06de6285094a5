"""A setting that is unclear, or that is unsafe beside another, stops a process at its start."""

import subprocess
import sys

import pytest

from config.environment import boolean
from seckill.devstack.stack import unconfigured_environment

PUBLIC_SITES = [
    {"SECKILL_HTTPS": "1"},
    {"SECKILL_ALLOWED_HOSTS": "localhost shop.example"},
    {"SECKILL_ALLOWED_HOSTS": "*"},
    {"SECKILL_PUBLIC_URL": "http://shop.example"},
]
TEST_KEY, LIVE_KEY = ({"SECKILL_STRIPE_API_KEY": key} for key in ("sk_test_a", "rk_live_a_test_b"))


@pytest.fixture
def read(tmp_path):
    """Returns a setting's value in a new process, or else the last line of that process's error."""

    def read(name, **settings):
        command = [sys.executable, "-c", f"from config import settings; print(settings.{name})"]
        env = unconfigured_environment() | {"SECKILL_HOME": str(tmp_path), **settings}
        result = subprocess.run(command, env=env, capture_output=True, text=True)
        return (result.stderr if result.returncode else result.stdout).splitlines()[-1]

    return read


def test_a_switch_is_read_as_people_write_it():
    assert {boolean(word) for word in ("1", "true", "True", "YES", "on")} == {True}
    assert {boolean(word) for word in ("0", "false", "FALSE", "No", "off")} == {False}


@pytest.mark.parametrize("name", ["HTTPS", "DEMO", "SALE_EVENTS", "STRIPE_TEST_MODE"])
def test_an_unknown_word_for_a_switch_is_refused_with_the_words_allowed(read, name):
    error = read(f"SECKILL_{name}", **{f"SECKILL_{name}": "enabled"})
    assert f"SECKILL_{name} is not valid. It must be 1, true, yes or on, or else 0," in error


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("# A comment\n\n  \n  # Another\nexport SECKILL_HTTPS=' On '\r\n", "True"),
        ("\ufeffSECKILL_HTTPS=1", "True"),
        ("SECKILL_HTTPS=", "False"),
        ("\nSECKILL_HTTPS = 1", "Line 2 of"),
        ("  SECKILL_HTTPS=1", "Line 1 of"),
        ("SECKILL_HTTPS: 1", "Line 1 of"),
    ],
)
def test_no_line_of_the_settings_file_is_skipped(read, tmp_path, text, outcome):
    (tmp_path / "settings.env").write_text(text)
    assert outcome in read("SECKILL_HTTPS")


def test_a_settings_file_that_cannot_be_read_is_refused(read, tmp_path):
    (tmp_path / "settings.env").mkdir()  # Docker makes a folder of a mounted file that is missing.
    assert "settings.env cannot be read" in read("SECKILL_HTTPS")


@pytest.mark.parametrize(
    ("settings", "counts"),
    [
        ({}, False),
        (LIVE_KEY, False),
        (TEST_KEY, True),
        *((TEST_KEY | site, False) for site in PUBLIC_SITES),
        (TEST_KEY | PUBLIC_SITES[0] | {"SECKILL_STRIPE_TEST_MODE": "1"}, True),
        ({"SECKILL_STRIPE_TEST_MODE": "1"}, True),
    ],
)
def test_stripes_test_money_counts_by_default_only_with_a_test_key_on_a_local_site(
    read, settings, counts
):
    assert read("SECKILL_STRIPE_TEST_MODE", **settings) == str(counts)


def test_stripes_test_money_cannot_be_allowed_beside_a_live_key(read):
    error = read("SECKILL_STRIPE_TEST_MODE", SECKILL_STRIPE_TEST_MODE="1", **LIVE_KEY)
    assert "Remove SECKILL_STRIPE_TEST_MODE" in error


@pytest.mark.parametrize("site", PUBLIC_SITES)
def test_the_demo_does_not_start_on_a_public_site(read, site):
    assert "Remove SECKILL_DEMO" in read("SECKILL_DEMO", SECKILL_DEMO="1", **site)


def test_the_demo_starts_under_any_name_of_this_machine(read):
    hosts = {"SECKILL_ALLOWED_HOSTS": "LOCALHOST .localhost shop.localhost 127.0.0.2 [::1]"}
    url = {"SECKILL_PUBLIC_URL": "http://[::1]:8000"}
    assert read("SECKILL_DEMO", SECKILL_DEMO="1", **hosts, **url) == "True"


def test_migrate_names_a_missing_setting_as_the_manual_does(tmp_path):
    env = unconfigured_environment() | {"SECKILL_HOME": str(tmp_path)}
    command = [sys.executable, "-m", "seckill.management.cli", "migrate"]
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert result.stderr == "Set SECKILL_SECRET_KEY, or run `seckill up` first.\n"
