"""What all commands share: options, opening the ledger, and safe printing."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated, TextIO

import typer

from connector.clock import Clock
from connector.config.sources import Sources
from connector.ledger.engine.ledger import Ledger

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


def open_ledger(config: Path | None, state_dir: Path | None, *, create: bool = False) -> Ledger:
    return Ledger.open(Sources(config, state_dir).locations().ledger, Clock(), create=create)


def show(text: str, stream: TextIO | None = None) -> None:
    """Print text from people or agents, without control characters if it goes to a terminal."""
    stream = stream or sys.stdout
    print(strip_controls(text) if stream.isatty() else text, file=stream, flush=True)


def strip_controls(text: str) -> str:
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text.replace("\r\n", "\n"))


def remark(text: str) -> None:
    """Print to standard error, so that standard output holds only the result."""
    show(text, sys.stderr)


def show_json(value: object) -> None:
    print(json.dumps(value, separators=(",", ":")))


def standard_input() -> str:
    return sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
