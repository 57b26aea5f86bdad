"""What a chat or an agent reports to `connector doctor`."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Finding:
    """One line of `connector doctor`."""

    check: str
    ok: bool
    detail: str
    fix: str = ""
