import fnmatch
import functools
import itertools
import os
import re
import shlex
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path

import pytest
import yaml
from django.core.management import CommandError, get_commands, load_command_class

from inventory.common.errors import Code

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
PAGES.sort()
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
OTHER_SITES = {"https://drand.love", "https://www.standardwebhooks.com"}  # Tests have no network.
# These pages have shell scripts, which test_guide.py, test_first_sale.py and test_recipe.py try.
RUN_AS_PRINTED = ("integration.md", "first-sale.md", "server.md")
MODULES = {
    f"scripts/{name}": f"loadtests.{name}" for name in ("benchmark", "faults", "hosts", "lesson")
}
MODULES[".venv/bin/locust"] = "locust"
# test_compose.py, test_install.py and test_scripts.py do what the manual does with these.
OTHER_PROGRAMS = ("seckill", "docker", "echo", "npm", "set", "uv")


def test_the_reference_has_every_setting_and_error_code():
    source = "".join(path.read_text() for path in (ROOT / "config").glob("*.py"))
    settings = set(re.findall(r'setting\(\s*"(\w+)"', source))
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs/reference.md").read_text()))
    assert len(settings) > 20
    assert (settings | set(Code)) - listed == set()


def test_every_alert_has_its_remedy():
    (group,) = yaml.safe_load((ROOT / "deploy/alerts.yml").read_text())["groups"]
    alerts = {rule["alert"] for rule in group["rules"] if rule["annotations"]["description"]}
    named = set(re.findall(r"`(Seckill[A-Z]\w+)`", "".join(page.read_text() for page in PAGES)))
    assert len(alerts) == len(group["rules"])
    assert named - alerts == {"SeckillClient"}


def anchors_of(page):
    text = FENCE.sub("", page.read_text())
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    slugs = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
    return slugs | set(re.findall(r'<a id="(.*?)">', text))


def links_of(page):
    return re.findall(r"\]\((.*?)\)", FENCE.sub("", page.read_text()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_named_tests_exist(page):
    for link in set(links_of(page)) - OTHER_SITES:
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link
    tests = "".join(
        path.read_text()
        for path in [*ROOT.glob("tests/**/*.py"), *ROOT.glob("seckill/features/*/tests/*.py")]
    )
    for name in re.findall(r"`(test_\w+)`", page.read_text()):
        assert f"def {name}(" in tests, name
    for name, target in re.findall(r"\[`(test_\w+)`\]\((.*?)\)", page.read_text()):
        assert f"def {name}(" in (page.parent / target).read_text(), name


def test_the_readme_links_every_page():
    linked = {(ROOT / link).resolve() for link in links_of(ROOT / "README.md")}
    assert {page.name for page in PAGES if page not in linked and "zh-CN" not in page.name} == {
        "README.md"
    }


def commands_of(page):
    """Yields the words of each line of a shell block, and of each command of ours in the text."""
    text = page.read_text()
    blocks = "".join(body for kind, body in FENCE.findall(text) if kind == "sh")
    blocks = re.sub(r"(?ms)<<END$.*?^END$", "", blocks).replace("\\\n", " ")
    spans = re.findall(r"`((?:seckill |scripts/)[^`]*)`", FENCE.sub("", text))
    for line in [*blocks.splitlines(), *spans]:
        if not (page.name in RUN_AS_PRINTED and line not in spans and "seckill " not in line):
            words = shlex.split(line, comments=True)
            yield list(itertools.dropwhile(lambda word: re.match(r"[A-Z_]+=", word), words))


@functools.cache
def help_of(module):
    command, env = (
        [sys.executable, "-Pm", module, "--help"],
        os.environ | {"COLUMNS": "9999"},
    )
    added = (ROOT / "loadtests/locustfile.py").read_text() if module == "locust" else ""
    return subprocess.check_output(command, env=env, text=True) + added


def check_command(program, *arguments):
    if program in ("seckill", "scripts/seckill") and arguments[:1] not in [(), ("--version",)]:
        name, *rest = ("7" if word == "SALE" else word for word in arguments)
        command = load_command_class(get_commands()[name], name)
        # A name may be spoken of without its arguments, and only a shell can expand `$(…)`.
        if rest and name != "celery" and "$(" not in "".join(rest):
            command.create_parser("seckill", name).parse_args(rest)
    elif module := MODULES.get(program):
        known = re.findall(r"[\w:/+-]+", help_of(module))
        for word in arguments:
            is_a_value = word.isdecimal() or (ROOT / word).exists() or "://" in word
            assert is_a_value or fnmatch.filter(known, word), word
    elif program.startswith(("scripts/", "deploy/")):
        assert os.access(ROOT / program, os.X_OK)
    else:
        assert program in OTHER_PROGRAMS


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_command_is_one_that_its_program_takes(page):
    for words in filter(None, commands_of(page)):
        if page.name not in RUN_AS_PRINTED or words[0].endswith("seckill"):
            check_command(*itertools.takewhile(lambda word: word not in (">", ">>"), words))


@pytest.mark.parametrize(
    "line",
    ["seckill audits", "seckill up --ports 1", "scripts/faults no-such", "scripts/none", "nginx"],
)
def test_a_wrong_command_would_be_found(line):
    with pytest.raises((AssertionError, KeyError, CommandError)):
        check_command(*line.split())


@pytest.mark.parametrize("name", ["README", "docs/textbook", "docs/architecture"])
def test_a_translation_has_the_same_commands_figures_and_links(name):
    def facts(page):
        text = page.read_text()
        prose = re.sub(r"\]\(.*?\)|<a id.*?>", "", FENCE.sub("", text))
        return {
            "blocks": [re.sub(" +# .*", "", body) for _, body in FENCE.findall(text)],
            "code": Counter(re.findall("`[^`]+`", prose)),
            "figures": Counter(re.findall(r"[0-9]+(?:[.,][0-9]+)*", text.replace("zh-CN", ""))),
            "links": [link.replace(".zh-CN", "") for link in links_of(page)],
            "headings": re.findall("^#+ ", prose, re.MULTILINE),
        }

    english, chinese = ROOT / f"{name}.md", ROOT / f"{name}.zh-CN.md"
    assert facts(chinese) == facts(english)
    assert (chinese.name in links_of(english), "由模型翻译" in chinese.read_text()) == (True, True)


def test_the_readmes_rates_are_those_of_the_benchmark():
    table = re.findall(r"^\|.*", (ROOT / "README.md").read_text(), re.MULTILINE)
    rates = set(re.findall(r"\d+,\d{3}|(?<=: )\d{3}\b", "".join(table))) - {"1,024"}
    assert len(rates) > 5
    assert rates <= set(re.findall(r"[\d,]+(?= \()", (ROOT / "docs/performance.md").read_text()))


def test_the_newest_release_is_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    newest = re.search(r"^## (.*)", (ROOT / "docs/releases.md").read_text(), re.MULTILINE)[1]
    assert version.startswith(f"{newest}.")
