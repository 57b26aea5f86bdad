"""The bots that are compared, each set up for the room of a `MatrixWorld`."""

import json
import socket
import subprocess
import sys
from pathlib import Path

from bench.programs import Program

HERE = Path(__file__).parent
OPSDROID = HERE.parents[1] / ".tools/opsdroid"


def connector(folder, world, checkout=HERE.parents[1]):
    """`checkout` is the folder whose `connector` package runs, on this environment's libraries."""
    program = Program(folder, sys.executable, "-m", "connector", "run")
    program.operator.env["PYTHONPATH"] = str(checkout)
    program.operator.configure(allow=[world.people["ana"]], chat={"matrix": world.settings})
    return program


def floor(folder, world):
    return Program(folder, sys.executable, HERE / "floor.py", world.server.url, world.bot.token)


def opsdroid(folder, world):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        host, port = probe.getsockname()
    matrix = {"homeserver": world.server.url, "access_token": world.bot.token}
    settings = {
        "welcome-message": False,
        "logging": {"level": "warning"},
        "web": {"host": host, "port": port},  # its default is every interface
        "connectors": {"matrix": matrix | {"rooms": {"main": world.channel}}},
        "skills": {"echo": {"module": "echo_skill"}},  # a bare name would be fetched from GitHub
    }
    file = folder / "configuration.yaml"
    program = Program(folder, OPSDROID / "bin/opsdroid", "start", "-f", file)
    program.operator.env["PYTHONPATH"] = str(HERE)
    file.write_text(json.dumps(settings))
    return program


def install_opsdroid():
    installed = OPSDROID / ".installed"
    if not installed.exists():
        print("Installing opsdroid into .tools/opsdroid", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", OPSDROID], check=True)
        pip = [OPSDROID / "bin/pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "opsdroid[connector-matrix]==0.31.0", "setuptools<81"], check=True)
        installed.touch()
