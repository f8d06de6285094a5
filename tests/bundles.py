"""Builds each page's one script with esbuild. `scripts/bundle` runs this."""

import subprocess
from pathlib import Path

from seckill.devstack import programs

ESBUILD = "0.28.0.*"  # Another release may spell the same bundle otherwise.
BUNDLES = sorted(Path(__file__).parents[1].glob("seckill/**/*.min.js"), reverse=True)


def bundle_for(bundle):
    """NAME.min.js is built from the NAME.js beside it. For a new page, start with an empty one."""
    esbuild = programs.fetched("esbuild", ESBUILD) / "bin/esbuild"
    source = bundle.name.replace(".min.js", ".js")
    options = ["--bundle", "--minify", "--format=esm", "--log-level=error"]
    return subprocess.check_output([esbuild, source, *options], cwd=bundle.parent)


if __name__ == "__main__":
    for each in BUNDLES:
        each.write_bytes(bundle_for(each))
