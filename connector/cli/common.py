"""What all commands share: two options, the way to the ledger, and safe printing."""

import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from connector.config.sources import Sources

if TYPE_CHECKING:
    from connector.ledger.store import Ledger

Config = Annotated[
    Path | None,
    typer.Option(help="The configuration file.", show_default="$CONNECTOR_CONFIG, or your own"),
]
StateDir = Annotated[
    Path | None, typer.Option(help="The folder with the ledger.", show_default="your state folder")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
RequestId = Annotated[int, typer.Argument(metavar="ID", help="As `connector requests` lists it.")]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def open_ledger(config: Path | None, state_dir: Path | None, *, create: bool = False) -> "Ledger":
    from connector.clock import Clock
    from connector.ledger.store import Ledger

    return Ledger.open(Sources(config, state_dir).locations().ledger, Clock(), create=create)


def show(text: str, stream: TextIO | None = None) -> None:
    """Print people's or agents' words. They may not drive a terminal."""
    stream = stream or sys.stdout
    print(tamed(text) if stream.isatty() else text, file=stream, flush=True)


def tamed(text: str) -> str:
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r\n", "\n"))


def remark(text: str) -> None:
    """For the person, beside the result."""
    show(text, sys.stderr)


def show_json(value: object) -> None:
    print(json.dumps(value, separators=(",", ":")))


def standard_input() -> str:
    return sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
