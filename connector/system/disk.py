"""Whether a disk has room."""

import shutil
from pathlib import Path

_RESERVE = 4_000_000  # bytes: enough for the ledger to go on taking mentions and posting notices


def has_room(folder: Path, for_bytes: int = 0) -> bool:
    existing = next(each for each in (folder, *folder.parents) if each.exists())
    return shutil.disk_usage(existing).free >= for_bytes + _RESERVE
