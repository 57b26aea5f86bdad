import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from connector.system import extras

ROOT = Path(__file__).parents[2]
GIT = {"url": "https://git.example/c.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
FROM_GIT = "'chat-connector[claude,e2ee] @ git+https://git.example/c.git@abc'"


@pytest.mark.parametrize(
    ("marker", "origin", "command"),
    [
        ("pipx_metadata.json", GIT, f"pipx install --force {FROM_GIT}"),
        ("uv-receipt.toml", GIT, f"uv tool install --force {FROM_GIT}"),
        (
            "uv-receipt.toml",
            {"url": "file:///a%20b"},
            "uv tool install --force '/a b[claude,e2ee]'",
        ),
        ("pyvenv.cfg", {}, "python -m pip install '/path/to/your/clone[claude,e2ee]'"),
        (
            "constraints.txt",
            {"url": "file://HERE", "dir_info": {"editable": True}},
            "python -m pip install -c HERE/constraints.txt -e 'HERE[claude,e2ee]'",
        ),
    ],
)
def test_the_command_suits_the_installation_and_keeps_its_extras(
    tmp_path, monkeypatch, marker, origin, command
):
    (tmp_path / marker).touch()
    record = json.dumps(origin).replace("HERE", str(tmp_path))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setattr(sys, "executable", "python")
    monkeypatch.setattr(extras, "find_spec", lambda name: name in ("pip", "claude_agent_sdk"))
    monkeypatch.setattr(
        extras, "distribution", lambda _: SimpleNamespace(read_text=lambda _: record)
    )

    assert extras.how_to_add_extra("e2ee") == f"run `{command}`".replace("HERE", str(tmp_path))


def lines_with(pattern, *globs):
    files = (file for glob in globs for file in ROOT.glob(glob) if file != Path(extras.__file__))
    return [
        f"{file.name}: {line}"
        for file in files
        for line in file.read_text().splitlines()
        if re.search(pattern, line)
    ]


def test_no_page_advises_installing_us_from_an_index():
    by_name = r"""(install|uvx|pipx run)[-\w ]* ['"]?chat.connector(?!(\[[^]]*\])? ?@)"""
    pages = ("*.md", "*.toml", "docs/*.md", "skills/**/*.md", "examples/**/*.md")
    assert lines_with(by_name, *pages) == []


def test_no_other_module_words_an_install_command():
    assert lines_with(r"(pipx?|uv tool) install|chat.connector\[", "connector/**/*.py") == []
