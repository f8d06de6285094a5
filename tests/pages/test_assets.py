"""Checks the pages' lists of modules to preload against the scripts' real imports."""

import re

import pytest

from seckill.pages import assets


def imported_by(name):
    direct = re.findall(r'"\./([\w.]+)";', assets.content_of(name))
    return {*direct, *(each for module in direct for each in imported_by(module))}


@pytest.mark.parametrize("script", assets.IMPORTS)
def test_a_page_preloads_exactly_the_modules_that_its_script_needs(script):
    assert sorted(assets.IMPORTS[script]) == sorted(imported_by(script))
