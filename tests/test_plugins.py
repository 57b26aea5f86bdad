"""Plug-ins, installed as a third party's would be, and used through the real command."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.process import eventually

EXAMPLE = Path(__file__).parents[1] / "examples" / "plugin"

BARE_CHAT = """
from connector.ports import ChatPlugin, IdShape
from connector.ports.settings import ChatSettings, Token

class Settings(ChatSettings):
    key: Token

class Bare:
    async def aclose(self): ...

digits = IdShape(r"\\d+", "42")
plugin = ChatPlugin(
    about="", settings=Settings, open=lambda *_: Bare(), person=digits, channel=digits
)
"""


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """A folder into which pip has installed the example."""
    target = tmp_path_factory.mktemp("site")
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check")
    install = (sys.executable, "-m", "pip", "install", "--quiet", *offline, "--target", target)
    subprocess.run([*install, EXAMPLE], check=True)
    return target


@pytest.fixture
def install(operator, tmp_path):
    """Install a package of one module, which registers a chat."""
    site = operator.env["PYTHONPATH"] = tmp_path / "site"

    def install(package, chat, source):
        (info := site / f"{package}-1.0.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[connector.chats]\n{chat} = {package}:plugin\n")
        (site / f"{package}.py").write_text(source)

    return install


@pytest.mark.slow
def test_the_example_passes_the_shipped_suites(example):
    argv = [sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider", EXAMPLE]
    env = os.environ | {"PYTHONPATH": str(example), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(argv, env=env, cwd=example, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "TestShout::" in done.stdout
    assert "TestFolder::" in done.stdout
    assert "skipped" not in done.stdout.lower()


async def test_the_example_is_set_up_checked_and_answers_once(operator, example):
    def say(person, name, content):
        (folder / "in" / person).mkdir(parents=True, exist_ok=True)
        (folder / "in" / person / f"{name}.txt").write_bytes(content)

    def answers():
        return {file.name: file.read_text() for file in folder.glob("out/*.md")}

    (folder := operator.home / "requests").mkdir()
    operator.env |= {"PYTHONPATH": str(example), "CONNECTOR_CONSOLE__ENABLED": "false"}
    operator.env |= {"CONNECTOR_STATE_DIR": str(operator.state_dir)}
    operator.env["CONNECTOR_CHAT__FOLDER__PATH"] = "requests"
    done = await operator.command(
        "init", "--force", "--chat=folder", "--agent=shout", "--allow=ana"
    )
    assert done.code == 0, done.err
    del operator.env["CONNECTOR_CHAT__FOLDER__PATH"]
    doctor = await operator.command("doctor")
    assert (doctor.code, "folder path" in doctor.out) == (0, True)

    run = await operator.start()
    say("ana", "first", "Grüße,\r\nbot\r\n".encode("utf-8-sig"))
    await eventually(answers)
    say("ben", "stranger", b"me too")
    await operator.states("answered", "not_allowed")
    assert await run.stop() == 0
    say("ana", "second", b"while you were down")
    await operator.start()
    await eventually(lambda: len(answers()) == 2)

    assert answers() == {"first.md": "GRÜSSE,\nBOT\n", "second.md": "WHILE YOU WERE DOWN\n"}
    await operator.states("answered", "not_allowed", "answered")


async def test_a_chat_needs_no_questions_and_no_checks_of_its_own(operator, install):
    install("acme", "bare", BARE_CHAT)
    init = ("init", "--force", "--chat=bare", "--agent=echo")
    assert "CONNECTOR_CHAT__BARE__KEY" in (await operator.command(*init, "--allow=7")).err
    operator.env["CONNECTOR_CHAT__BARE__KEY"] = "s3cret"
    assert "'ana' was not found" in (await operator.command(*init, "--allow=ana")).err

    assert (await operator.command(*init, "--allow=7")).code == 0

    written = tomllib.loads(operator.config.read_text())
    assert (written["allow"], written["chat"]) == (["bare:7"], {"bare": {"key": "s3cret"}})
    assert (await operator.command("doctor")).code == 0
    assert 'such as "bare:42"' in (await operator.command("run", "--allow=ana")).err


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import no_such_sdk", "No module named 'no_such_sdk'"),
        ("raise SystemExit(0)", "SystemExit"),
        ("plugin = 7", "is no connector.ports.ChatPlugin"),
        (BARE_CHAT.replace("Bare(),", "1 / 0,"), "ZeroDivisionError"),
        (BARE_CHAT.replace("key: Token", "key: 'Nowhere'"), "not fully defined"),
    ],
    ids=["import", "exit", "type", "open", "settings"],
)
async def test_a_broken_plug_in_is_named(operator, install, source, cause):
    install("acme", "bare", source)
    operator.configure(allow=["7"], chat={"bare": {"key": "k"}})

    run, doctor = await operator.command("run"), await operator.command("doctor")

    assert (run.code, doctor.code) == (2, 1)
    for said in (run.err, doctor.out):
        assert "plug-in 'bare', from acme, is broken" in said
        assert cause in said


async def test_a_plug_in_that_is_not_configured_is_not_even_imported(operator, install):
    install("acme", "bare", "import os; os._exit(9)")
    operator.configure(allow=["ana", "bare:7"])
    await operator.start()
    assert "hello" in (await operator.command("say", "hello")).out
    assert (await operator.command("doctor")).code == 0


async def test_two_packages_may_not_share_a_name(operator, install):
    install("acme", "slack", BARE_CHAT)
    operator.configure(chat={"slack": {}})
    done = await operator.command("run")
    assert (done.code, "acme and chat-connector each add the chat 'slack'" in done.err) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import connector.ports", {"pydantic", "httpx", "aiohttp", "bs4", "sqlalchemy"}),
        ("from connector.config.sources import Sources; Sources().locations()", {"pydantic"}),
        (
            "from connector.plugins import chats; [chats.load(name) for name in chats.names()]",
            {"slack_sdk", "basecamp", "nio", "aiohttp", "sqlalchemy"},
        ),
    ],
    ids=["ports", "locations", "descriptors"],
)
def test_no_heavy_library_is_loaded_before_it_is_needed(code, unwanted):
    argv = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    assert unwanted & set(subprocess.check_output(argv, text=True).split()) == set()
