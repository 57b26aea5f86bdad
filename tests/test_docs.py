import re
import tomllib
from pathlib import Path

import pytest
from typer.main import get_command

from connector.cli import build_app
from connector.rules.command import COMMANDS
from connector.rules.post import POST_TRANSITIONS
from connector.rules.request import PHASE_TRANSITIONS, TRANSITIONS, Reason

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *MANUAL]


def page(name):
    return (ROOT / "docs" / name).read_text()


def links(file):
    """List the page's links within the project, each as a path and an anchor."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", file.read_text())
    return [((file.parent / path).resolve() if path else file, anchor) for path, anchor in found]


def anchors(file):
    """Name the page's headings as GitHub does."""
    prose = re.sub(r"(?s)```.*?```", "", file.read_text())
    headings = re.findall(r"(?m)^#+ (.+)", prose)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def broken(targets):
    return [
        f"{path}#{anchor}"
        for path, anchor in targets
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]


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
    assert [each.name for each in COMMANDS if f"`{each.name}" not in page("threads.md")] == []


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_links_lead_to_a_file_and_a_heading(file):
    assert broken(links(file)) == []


def test_the_pages_that_the_code_names_exist():
    files = [ROOT / "config.example.toml", *(ROOT / "connector").rglob("*.py")]
    text = "".join(file.read_text() for file in files)
    named = re.findall(r"(docs/[\w-]+\.md)#?([\w-]*)", text)
    assert named
    assert broken((ROOT / path, anchor) for path, anchor in named) == []


def test_the_readme_leads_to_every_page():
    assert set(MANUAL) - {path for path, _ in links(ROOT / "README.md")} == set()


def test_the_commands_that_are_shown_exist_with_their_flags():
    commands = get_command(build_app()).commands
    text = "".join(file.read_text() for file in PAGES)
    scripts = "".join(re.findall(r"(?s)```sh\n(.*?)```", text))
    shown = re.findall(r"`connector ([a-z]+)([^`]*)`", text)
    shown += re.findall(r"\bconnector ([a-z]+)([^#\n]*)", scripts)
    assert shown
    for name, rest in shown:
        flags = {flag for each in commands[name].params for flag in each.opts + each.secondary_opts}
        assert set(re.findall(r"--[a-z-]+", rest)) <= flags, f"connector {name}{rest}"


def test_the_examples_use_settings_that_exist():
    example = (ROOT / "config.example.toml").read_text()  # test_config.py holds it complete
    known = set(re.findall(r"\w+", " ".join(re.findall(r"(?m)^#* ?(\[.*\]|\w+ =)", example))))
    # Not plugins.md, whose example brings keys of its own.
    text = "".join(file.read_text() for file in PAGES if file.name != "plugins.md")
    for block in re.findall(r"(?s)```toml\n(.*?)```", text):
        assert tomllib.loads(block)
        assert set(re.findall(r"(?m)^ *([a-z_]+) =", block)) <= known, block
