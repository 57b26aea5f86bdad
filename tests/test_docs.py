import re
from pathlib import Path

import pytest
from typer.main import get_command

from connector.cli import build_app
from connector.rules.post import POST_TRANSITIONS
from connector.rules.request import PHASE_TRANSITIONS, TRANSITIONS, Reason

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text()


@pytest.mark.parametrize("table", [TRANSITIONS, PHASE_TRANSITIONS, POST_TRANSITIONS])
def test_each_state_diagram_is_drawn_from_its_table(table):
    def name(state):
        return state.name.lower() if state else "none"

    arrows = [f"    {name(old)} --> {name(new)}: {why}\n" for (old, new), why in table.items()]
    diagram = f"```mermaid\nstateDiagram-v2\n{''.join(arrows)}```"
    assert diagram in page("architecture.md"), f"Put this in docs/architecture.md:\n{diagram}"


def test_every_reason_and_every_command_is_in_the_manual():
    assert [each for each in Reason if f"`{each}`" not in page("guarantees.md")] == []
    assert [
        name for name in get_command(build_app()).commands if f"`{name}" not in page("commands.md")
    ] == []


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_links_lead_somewhere(file):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", file.read_text())
    assert [target for target in targets if not (file.parent / target).exists()] == []
