import subprocess
import sys

import pytest

from loadtests.shop import RELEASES
from tests.deployment import ROOT, uv


@pytest.fixture(scope="session", params=RELEASES)
def release(request):
    return request.param


@pytest.fixture(scope="session")
def released(release, tmp_path_factory):
    """The programs of a released commit, in an environment with that commit's own pins."""
    if not (ROOT / ".git").exists():
        pytest.skip("This copy has no git history, so the released commit cannot be run.")
    archive = subprocess.run(["git", "archive", RELEASES[release]], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"The history lacks release {release}. Try git fetch --unshallow.")
    source = tmp_path_factory.mktemp("released")
    subprocess.run(["tar", "-x"], cwd=source, input=archive.stdout, check=True)
    uv("venv", "--python", sys.executable, "env", cwd=source)
    uv("pip", "install", "--python", "env/bin/python", "-r", "requirements.txt", ".", cwd=source)
    return source / "env/bin"


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The wheel alone in an empty environment: no extras and no pins."""
    folder = tmp_path_factory.mktemp("installed")
    uv("build", "--wheel", "--out-dir", folder, ROOT)
    uv("venv", "--python", sys.executable, folder / "env")
    (wheel,) = folder.glob("*.whl")
    uv("pip", "install", "--python", folder / "env/bin/python", wheel)
    return folder / "env/bin"
