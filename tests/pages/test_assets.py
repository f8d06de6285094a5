"""The pages' bundles are committed, so they could fall behind their modules."""

import shutil

import pytest

from tests.bundles import BUNDLES, bundle_for


@pytest.mark.parametrize("bundle", BUNDLES, ids=lambda path: path.name)
def test_no_bundle_is_stale(bundle):
    assert bundle.read_bytes() == bundle_for(bundle), "Run scripts/bundle."


def test_a_change_to_an_imported_module_makes_a_bundle_stale(tmp_path):
    copy = shutil.copytree(BUNDLES[0].parent, tmp_path / "copy") / BUNDLES[0].name
    assert bundle_for(copy) == copy.read_bytes()
    with copy.with_name("dom.js").open("a") as module:
        module.write("console.log(1);")
    assert bundle_for(copy) != copy.read_bytes()
