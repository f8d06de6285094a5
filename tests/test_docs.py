import re
from pathlib import Path

from inventory.common.errors import Code

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_the_reference_has_every_setting_and_error_code():
    source = "".join(path.read_text() for path in (ROOT / "config").glob("*.py"))
    settings = set(re.findall(r'setting\(\s*"(\w+)"', source))
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs/reference.md").read_text()))
    assert len(settings) > 20
    assert (settings | set(Code)) - listed == set()


def test_every_alert_has_its_remedy():
    alerts = set(re.findall(r"alert: (\w+)", (ROOT / "deploy/alerts.yml").read_text()))
    assert alerts == set(re.findall(r"`(Seckill\w+)`", (ROOT / "docs/operations.md").read_text()))


def test_links_lead_somewhere_and_named_tests_exist():
    tests = "".join(path.read_text() for path in (ROOT / "tests").rglob("*.py"))
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
        for name in re.findall(r"`(test_\w+)`", page.read_text()):
            assert f"def {name}(" in tests, (page.name, name)
        for name, target in re.findall(r"\[`(test_\w+)`\]\((.*?)\)", page.read_text()):
            assert f"def {name}(" in (page.parent / target).read_text(), (page.name, name)
