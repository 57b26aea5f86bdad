"""A request's folder: attachments go in `in`, and what the agent leaves in `out` is sent."""

import contextlib
import os
import re
import shutil
import stat
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path, PurePath

from connector.ledger.tables.chunks import Packed, pack
from connector.rules import wording
from connector.rules.message import File
from connector.rules.policy import Policy
from connector.rules.units import size
from connector.system.sandbox import homes

_LONGEST_STEM = 150  # bytes; file systems allow 255 for a whole name
_NO_LINKS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


@dataclass(frozen=True, slots=True)
class Returned:
    files: list[Packed] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # Markdown, for the thread


def folder_for(state_dir: Path, request_id: int) -> Path:
    return state_dir / "files" / str(request_id)


def still_here(state_dir: Path, request_ids: Iterable[int]) -> tuple[Path, ...]:
    """Those of the requests' folders that this host has."""
    folders = (folder_for(state_dir, each) for each in request_ids)
    return tuple(folder for folder in folders if folder.is_dir() and not folder.is_symlink())


def lay_out(folder: Path, attachments: Sequence[File], *, resumed: bool) -> list[Path]:
    """Write the attachments into a fresh folder. A resumed turn keeps what it had made."""
    if not resumed:
        shutil.rmtree(folder, ignore_errors=True)
    homes.remove(folder / "in")  # it may be a link that the agent left
    (folder / "out").mkdir(parents=True, exist_ok=True)
    paths = []
    for number, file in enumerate(attachments, 1):
        path = folder / "in" / safe_name(file.name)
        path.parent.mkdir(exist_ok=True)
        while path.exists():
            path = path.with_name(f"{number}-{path.name}")
        path.write_bytes(file.content)
        paths.append(path)
    return paths


def safe_name(name: str) -> str:
    """Keep a name's letters, marks and digits in any script, and its ending if it is long."""
    last = unicodedata.normalize("NFC", re.split(r"[/\\]", name[-1000:])[-1])
    runs = groupby(last, lambda char: char in "._-" or unicodedata.category(char)[0] in "LMN")
    path = PurePath("".join("".join(run) if kept else "_" for kept, run in runs).lstrip(".-"))
    stem = path.stem.encode()[:_LONGEST_STEM].decode(errors="ignore")
    return stem + path.suffix[:12] or "file"


def nothing_left_in(folder: Path) -> bool:
    with contextlib.suppress(OSError), os.scandir(folder / "out") as entries:
        return next(entries, None) is None
    return True


def collect(folder: Path, chat: str, policy: Policy) -> Returned:
    """Read the plain files in `out`. No link in it, or to it, is followed."""
    returned = Returned()
    if chat not in policy.carries_files:
        return returned
    with contextlib.ExitStack() as opened:
        try:
            opened.callback(os.close, parent := os.open(folder, _NO_LINKS | os.O_DIRECTORY))
            opened.callback(os.close, out := os.open("out", _NO_LINKS, dir_fd=parent))
            names = sorted(entry.name for entry in os.scandir(out))
        except OSError:
            return returned
        for name in names[: policy.max_files]:
            try:
                returned.files.append(pack(File(safe_name(name), _read(name, out, policy))))
            except (OSError, ValueError) as error:
                why = error if isinstance(error, ValueError) else "it is not a plain file"
                returned.problems.append(f"I did not send {wording.code(safe_name(name))}: {why}.")
    if len(names) > policy.max_files:
        returned.problems.append(f"I sent only {policy.max_files} files.")
    return returned


def _read(name: str, out: int, policy: Policy) -> bytes:
    descriptor = os.open(name, _NO_LINKS, dir_fd=out)
    try:
        facts = os.fstat(descriptor)
        if not stat.S_ISREG(facts.st_mode) or facts.st_nlink > 1:
            raise ValueError("it is not a plain file")
        if facts.st_size > policy.max_attachment:
            raise ValueError(f"it is over {size(policy.max_attachment)}")
        with os.fdopen(descriptor, "rb", closefd=False) as file:
            return file.read(facts.st_size)
    finally:
        os.close(descriptor)


def tidy(folder: Path) -> None:
    """Remove the folder if it is empty. One with files stays until retention."""
    with contextlib.suppress(OSError):
        (folder / "out").rmdir()
        folder.rmdir()
