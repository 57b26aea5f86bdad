"""Finds `srt`, and the files that a program installed in a hidden folder needs in order to run."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from connector.system.sandbox.policy import Access, Paths, real

VERSION = "0.0.84"
INSTALL = f"npm install -g @anthropic-ai/sandbox-runtime@{VERSION}"


def trusted_path(paths: Paths) -> str:
    """Our PATH without the folders that the agent can write, for what runs outside the sandbox."""
    folders = (Path(folder) for folder in os.get_exec_path())
    return os.pathsep.join(str(f) for f in folders if f.is_absolute() and not paths.is_agents(f))


def find_srt(program: str, paths: Paths) -> Path:
    if not (found := shutil.which(program, path=trusted_path(paths))):
        raise FileNotFoundError(f"the sandbox's program {program!r} was not found")
    if paths.is_agents(Path(found)):
        raise PermissionError(f"the sandbox's program {found} lies where the agent can change it")
    return real(Path(found))


def reveal(name: str, search: str | None, paths: Paths) -> tuple[str, list[Path]]:
    """Return what to call a program inside the sandbox, and what must be readable for that.

    One that the agent can change reveals nothing, or it could choose what to be shown.
    """
    found = shutil.which(name, path=search)
    if not found or not (program := Path(found)).is_absolute() or paths.is_agents(program):
        return name, []
    needed = installation(program)
    if interpreter := _interpreter(program):
        found = shutil.which(interpreter, path=search)
        if found and Path(found).is_absolute() and not paths.is_agents(Path(found)):
            needed += installation(Path(found))
    is_hidden = paths.access(real(program.parent)) is Access.HIDDEN
    return str(real(program)) if is_hidden and not _venv(program) else name, needed


def installation(program: Path) -> list[Path]:
    """The program, with the Python environment or the npm packages that it came in."""
    file = real(program)
    if venv := _venv(program) or _venv(file):
        return [venv, real(venv / "bin" / "python").parents[1]]
    packages = [folder for folder in file.parents if folder.name == "node_modules"]
    return packages[-1:] or [file]


def _venv(program: Path) -> Path | None:
    folder = program.parent.parent
    return folder if (folder / "pyvenv.cfg").exists() else None


def _interpreter(script: Path) -> str | None:
    with suppress(OSError), script.open("rb") as opened:
        if opened.read(2) == b"#!":
            words = os.fsdecode(opened.readline(256)).split()
            return next((w for w in words if Path(w).name != "env" and w[0] != "-"), None)
    return None
