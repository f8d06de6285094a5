"""Walks the sale page's state and view without a browser, on the Node.js that Playwright brings."""

import json
import shutil
import subprocess
from pathlib import Path

import playwright
import pytest

from seckill.pages.words import WORDS

NODE = Path(playwright.__file__).parent / "driver" / "node"
SCRIPTS = Path(__file__).parents[2] / "seckill/static/seckill"
WALKS = 72


def walk(folder):
    command = [NODE, Path(__file__).with_name("walk.mjs"), folder, str(WALKS)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_random_walks_find_no_false_sentence_and_no_purchase_without_a_click():
    result = walk(SCRIPTS)
    assert result.returncode == 0, result.stderr
    shown = set(json.loads(result.stdout))
    assert shown <= WORDS.keys()
    assert len(shown) >= 68


@pytest.mark.parametrize(
    ("script", "old", "new", "finding"),
    [
        (
            "facts",
            "> refusal.at ? null : refusal",
            "> refusal.at ? refusal : refusal",
            "false|is not",
        ),
        ("state", "CLICK_LASTS_MS = 90_000", "CLICK_LASTS_MS = Infinity", "old click"),
        ("state", "...NOBODY, ...choice,", "...choice,", "another buyer|without a click"),
        ("calls", "page-${hash}", "page-${state.attempt.heardAt}", "bought twice|had not seen"),
        ("state", "!isForChoice(state) || ", "", "than it showed|lacks its words"),
        ("state", "price === attempt.price && currency === attempt.currency", "true", "at a price"),
        ("state", "if (attempt.laterChoice)", "if (false)", "changed away from"),
        ("state", " || isShort(state));", ");", "captcha for what is sold out"),
        ("entries", "!mustStay && ", "", "both to stay and to go"),
        ("entries", "unitsHeld(state) || isBuying(state)", "false", "both won and lost"),
        ("entries", '"postponed" : "closed"', '"open" : "closed"', "false"),
        ("facts", "if (isBeforeTheSlot)", "if (false)", "with its slots|false"),
        ("calls", "isUrgent ? NEW_SLOT_MS", "false ? NEW_SLOT_MS", "lacks its words"),
        ("state", "isSpent }, code, limit)", "isSpent }, code)", "limit_reached, which is false"),
        ("button", "obstacle || ", "", "stale label"),
    ],
)
def test_the_walks_catch_a_broken_page(tmp_path, script, old, new, finding):
    path = shutil.copytree(SCRIPTS, tmp_path / "scripts") / f"{script}.js"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    complaint = walk(path.parent).stderr
    assert any(words in complaint for words in finding.split("|")), complaint
