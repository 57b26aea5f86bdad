"""The real `srt`, which `make test` installs."""

import shutil
import sys
from pathlib import Path

import pytest

SRT = Path(__file__).parents[2] / ".tools/srt/node_modules/.bin/srt"


@pytest.fixture
def srt():
    needed = [str(SRT), "rg", *(["bwrap", "socat"] if sys.platform == "linux" else [])]
    if missing := [name for name in needed if not shutil.which(name)]:
        pytest.skip(f"the sandbox needs {', '.join(missing)}")
    return str(SRT)


def sandbox_table(**keys):
    """A `[sandbox]` table, for `Operator.configure`. The test must take the `srt` fixture."""
    return {"enabled": True, "program": str(SRT), **keys}


def tool_results(model):
    """All that the agents' tools have told the scripted model."""
    return "\n".join(call.said("tool") for call in model.calls)
