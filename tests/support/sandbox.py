"""The real `srt`, which `make test` installs. A test that starts it takes the `srt` fixture."""

import os
import shutil
import ssl
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from connector.system.sandbox.policy import Sandbox

SRT = Path(__file__).parents[2] / ".tools/srt/node_modules/.bin/srt"
_NEEDED = [str(SRT), "node", "rg", *(["bwrap", "socat"] if sys.platform == "linux" else [])]
_FOUND = {name: shutil.which(name) for name in _NEEDED}
# The least PATH on which it starts, for a bare environment.
PATH = os.pathsep.join([*{str(Path(each).parent) for each in _FOUND.values() if each}, os.defpath])


def missing_programs():
    return [name for name, found in _FOUND.items() if not found]


@pytest.fixture
def srt():
    if missing := missing_programs():
        pytest.skip(f"the sandbox needs {', '.join(missing)}")
    return str(SRT)


def sandbox_table(**keys):
    """A `[sandbox]` table, for `Operator.configure`."""
    return {"enabled": True, "program": str(SRT), **keys}


def sandboxed(launcher, *hidden, **settings):
    """The launcher with its sandbox on, hiding these paths besides its own."""
    return replace(launcher, sandbox=Sandbox(True, str(SRT), hidden=hidden, **settings))


def self_signed(certificate, key):
    """A context for a server at localhost."""
    make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=model"
    names = ("-addext", "subjectAltName=DNS:localhost")
    subprocess.run([*make.split(), *names, "-out", certificate, "-keyout", key], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


def started_by(pid, word):
    """The descendants of a process that have `word` in their first two arguments."""
    found = []
    for process in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.Error):
            if any(word in argument for argument in process.cmdline()[:2]):
                found.append(process)
    return found
