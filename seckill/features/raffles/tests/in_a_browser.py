"""Runs the sale page's check of a raffle, on the Node.js that Playwright brings."""

import json
import subprocess

from tests.pages.test_page_state import NODE, SCRIPTS

_CHECK = f"""
import {{ readFileSync }} from "node:fs";
import {{ checkRaffle }} from "{(SCRIPTS / "draw.js").as_uri()}";
const {{ draw, known }} = JSON.parse(readFileSync(0, "utf8"));
console.log(JSON.stringify(await checkRaffle(async () => draw, known)));
"""


def check_in_a_browser(draw, **known):
    """Every page of the list is this same document."""
    sent = json.dumps({"draw": draw, "known": {"seedHash": draw["seed_hash"], **known}})
    command = [NODE, "--input-type=module", "--eval", _CHECK]
    return json.loads(subprocess.check_output(command, input=sent, text=True))
