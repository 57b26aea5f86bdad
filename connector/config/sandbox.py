"""The `[sandbox]` table, which a channel may have too."""

import os
import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from connector.ports.settings import CONFIG_FOLDER, Location, Section, Size, listed
from connector.system.sandbox.policy import DEFAULT_MEMORY

_HOST = re.compile(
    r"((?:\*\.(?=.+\.))?[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(?::(\d{1,5}))?"
)


def with_port(host: str) -> str:
    """Without a port, `srt` would allow them all."""
    found = _HOST.fullmatch(host.lower())
    if not found or not 0 < (port := int(found[2] or 443)) < 2**16:
        raise ValueError(
            'must be a host and a port, such as "git.example.org:443" or "*.a.org:443"'
        )
    return f"{found[1]}:{port}"


def _program(name: str) -> str:
    name = os.path.expanduser(name)  # noqa: PTH111 (a `Path` would drop a leading "./")
    return str(CONFIG_FOLDER.get() / name) if "/" in name and name[0] != "/" else name


Host = Annotated[str, AfterValidator(with_port)]


class SandboxSettings(Section):
    enabled: bool = False
    hosts: Annotated[tuple[Host, ...], BeforeValidator(listed)] = ()
    read: Annotated[tuple[Location, ...], BeforeValidator(listed)] = ()
    write: Annotated[tuple[Location, ...], BeforeValidator(listed)] = ()
    memory: Annotated[Size, Field(gt=0)] = DEFAULT_MEMORY
    program: Annotated[str, AfterValidator(_program)] = "srt"
