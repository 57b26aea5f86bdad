import os
import tempfile
from pathlib import Path


def write_private(file: Path, content: bytes) -> None:
    """Replace a file atomically and durably, with one that only its owner can read."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".") as scratch:
        draft = Path(scratch, file.name)
        draft.touch(mode=0o600)
        with draft.open("wb") as writing:
            writing.write(content)
            writing.flush()
            os.fsync(writing.fileno())
        draft.replace(file)
