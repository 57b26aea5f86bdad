"""How to add an optional part to this installation.

The project is on no package index, where its name could belong to anyone. So each command names
the clone or the address that this installation came from.
"""

import json
import shlex
import sys
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote, urlsplit

_PACKAGE = "chat-connector"
_MODULES = {  # one of each extra's
    "claude": "claude_agent_sdk",
    "cluster": "procrastinate",
    "discord": "discord",
    "e2ee": "vodozemac",
}


def how_to_add_extra(extra: str) -> str:
    """Word the command that adds one of the connector's extras, as "run `…`"."""
    kept = {name for name, module in _MODULES.items() if find_spec(module)}  # a tool may drop them
    extras, (source, editable) = ",".join(sorted({extra, *kept})), _origin()
    if not source.startswith("file:"):
        return f"run `{shlex.join([*_installer(), f'{_PACKAGE}[{extras}] @ {source}'])}`"
    path = Path(unquote(urlsplit(source).path))
    command = _installer()
    if "pip" in command and (pins := path / "constraints.txt").exists():
        command += ["-c", str(pins)]
    return f"run `{shlex.join([*command, *['-e'] * editable, f'{path}[{extras}]'])}`"


def _origin() -> tuple[str, bool]:
    """Read the installer's record of our address, and whether the install is editable."""
    record = json.loads(distribution(_PACKAGE).read_text("direct_url.json") or "{}")
    source = record.get("url", "file:///path/to/your/clone")
    if vcs := record.get("vcs_info"):
        source = f"{vcs['vcs']}+{source}@{vcs['commit_id']}"
    return source, bool(record.get("dir_info", {}).get("editable"))


def _installer() -> list[str]:
    home = Path(sys.prefix)
    if (home / "pipx_metadata.json").exists():
        return ["pipx", "install", "--force"]
    if (home / "uv-receipt.toml").exists():
        return ["uv", "tool", "install", "--force"]
    if find_spec("pip") is None:
        return ["uv", "pip", "install", "--python", sys.executable]
    return [sys.executable, "-m", "pip", "install"]
