import json
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from seckill.local import programs
from seckill.local.stack import PYTHON, unconfigured_environment

ROOT = Path(__file__).parents[2]


def test_the_compose_file_is_valid_and_has_no_secret_of_its_own(tmp_path):
    def config():
        command = [
            programs.fetched("docker-compose") / "bin/docker-compose",
            "config",
            "--format=json",
        ]
        env = unconfigured_environment()
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    (tmp_path / ".env").touch()
    assert "run deploy/new-env" in config().stderr
    (tmp_path / ".env").write_bytes(
        subprocess.check_output([sys.executable, ROOT / "deploy/new-env"])
    )
    services = json.loads(config().stdout)["services"]
    assert services.keys() == {"nginx", "web", "worker", "beat", "migrate", "postgres", "redis"}
    assert [name for name, service in services.items() if "healthcheck" not in service] == [
        "migrate"
    ]
    assert [name for name, service in services.items() if "ports" in service] == ["nginx"]
    assert re.search(r"^USER [1-9]", (ROOT / "Dockerfile").read_text(), re.MULTILINE)


def test_worker_and_beat_answer_their_health_checks(demo_stack):
    names = [f"{name}@{socket.gethostname()}" for name in ("celery", "celerybeat")]
    command = [
        *PYTHON,
        "celery",
        "-A",
        "config",
        "inspect",
        "ping",
        "-t",
        "20",
        "-d",
        ",".join(names),
    ]
    assert "2 nodes online" in subprocess.check_output(command, env=demo_stack.env, text=True)
