"""A thread's own folder, in which a sandboxed agent keeps its state.

The agent can put anything there between turns, so nothing here follows a link that it finds.
"""

import shutil
from collections.abc import Iterable
from pathlib import Path

from connector.system.sandbox.policy import real

FOLDER = "sandboxes"  # in the state folder, with a folder for each thread


def lend(own: Path, operators: Path, names: Iterable[str]) -> list[Path]:
    """Link the operator's settings of these names into `own`. Returns what must be readable."""
    needed = []
    for name in names:
        remove(own / name)
        if (source := real(operators / name)).exists():
            (own / name).symlink_to(source)
            # People link single skills in from elsewhere.
            parts = source.iterdir() if source.is_dir() else ()
            needed += [source, *filter(Path.is_symlink, parts)]
    return needed


def make_folder(path: Path) -> Path:
    """Make sure of a real folder, in place of whatever else has that name."""
    if path.is_symlink() or not path.is_dir():
        remove(path)
        path.mkdir(mode=0o700)
    return path


def remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
    else:
        shutil.rmtree(path)
