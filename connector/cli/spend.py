"""`spend`."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

import typer

from connector.cli.common import Config, Json, StateDir, open_ledger, show, show_json
from connector.ledger.engine.transaction import Tx
from connector.reports import channels, people
from connector.reports.spend import Share, Spend, over
from connector.rules.units import iso


def spend(
    days: Annotated[
        int, typer.Option(min=1, max=36_500, metavar="N", help="Days in UTC, today included.")
    ] = 30,
    as_json: Json = False,
    config: Config = None,
    state_dir: StateDir = None,
) -> None:
    """Add up what the agents have cost, by person, channel and day."""
    with open_ledger(config, state_dir) as ledger, ledger.read() as tx:
        spent = over(tx, days)
        if as_json:
            show_json(_to_json(tx, spent))
        elif spent.total.requests:
            show(_in_words(tx, spent))
        else:
            show(f"No agent has reported any cost since {spent.since:%Y-%m-%d}.")


def _to_json(tx: Tx, spent: Spend) -> dict[str, Any]:
    def figures(share: Share) -> dict[str, Any]:
        return {
            "requests": share.requests,
            "input_tokens": share.usage.input_tokens,
            "output_tokens": share.usage.output_tokens,
            "cost": round(share.usage.cost, 6),
        }

    return {
        "type": "spend",
        "since": iso(spent.since),
        "total": figures(spent.total),
        "people": [
            {"person": key, "name": people.name_of(tx, *key.split(":", 1)), **figures(share)}
            for key, share in spent.by_person.items()
        ],
        "channels": [
            {"channel": key, "name": channels.name_of(tx, *key.split(":", 1)), **figures(share)}
            for key, share in spent.by_channel.items()
        ],
        "days": [{"day": str(day), **figures(share)} for day, share in spent.by_day.items()],
    }


def _in_words(tx: Tx, spent: Spend) -> str:
    def row(share: Share, label: str) -> str:
        used = share.usage
        counts = f"{share.requests:>9,} {used.input_tokens:>14,} {used.output_tokens:>12,}"
        return f"{f'${used.cost:,.2f}':>10} {counts}  {label}"

    def section(shares: Mapping[Any, Share], label: Callable[[Tx, str, str], str]) -> list[str]:
        return ["", *(row(share, label(tx, *key.split(":", 1))) for key, share in shares.items())]

    return "\n".join(
        [
            f"{'cost':>10} {'requests':>9} {'tokens in':>14} {'tokens out':>12}",
            row(spent.total, f"in all, since {spent.since:%Y-%m-%d} (UTC)"),
            *section(spent.by_person, people.label),
            *section(spent.by_channel, channels.label),
            "",
            *(row(share, str(day)) for day, share in spent.by_day.items()),
        ]
    )
