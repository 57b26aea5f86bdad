"""The console of a real `connector run`."""

import asyncio
import json
import shutil
import socket
import stat
from contextlib import aclosing
from pathlib import Path

import pytest

import connector
from connector.ledger.tables import local
from tests.support.process import Operator, eventually

MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script> & {{ 7 * 7 }}'
LINKS = "[a link](javascript:window.ran=1) ![a picture](http://pictures.invalid/a.png) **bold**"


def access(operator):
    return json.loads((operator.state_dir / "console.json").read_text())


def say(operator, text, by="ana"):
    with operator.ledger() as ledger, ledger.write() as tx:
        local.say(tx, local.new_thread(), by, text)


async def ask(port, request_line):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(f"{request_line}\r\nHost: localhost\r\nConnection: close\r\n\r\n".encode())
    answer = await reader.read()
    writer.close()
    return int(answer.split()[1])


async def test_a_taken_port_is_a_warning_and_the_token_stays_private(operator):
    assert (await operator.command("console")).code == 3
    with socket.create_server(("127.0.0.1", 0)) as taken:
        operator.configure(console={"port": taken.getsockname()[1]})
        run = await operator.start("--verbose")
    assert "the console's port is taken" in run.log
    said, link = await asyncio.gather(operator.command("say", "hi"), operator.command("console"))
    assert "hi" in said.out

    port, token = access(operator)["port"], access(operator)["token"]
    assert link.out == f"http://127.0.0.1:{port}/?token={token}\n"
    assert stat.S_IMODE((operator.state_dir / "console.json").stat().st_mode) == 0o600
    assert await ask(port, "GET /healthz HTTP/1.1") == 200
    assert await ask(port, f"GET /?token={token} HTTP/1.1") == 200
    assert await ask(port, f"GET /?token={token} and a slip HTTP/1.1") == 400
    assert await run.stop() == 0
    assert token not in run.log


async def test_the_console_can_be_switched_off(operator):
    operator.configure(console={"enabled": False})
    await operator.start()
    done = await operator.command("console")
    assert (done.code, done.out) == (1, "")
    assert "console.enabled" in done.err


async def open_console(operator, page):
    found = access(operator)
    home = f"http://127.0.0.1:{found['port']}/"
    await page.go(f"{home}?token={found['token']}")
    return home


async def test_an_operator_in_chromium(operator, page):
    run = await operator.start()
    say(operator, f"{MARKUP}\n\n{LINKS}\n\n| a |\n|--:|\n| 1 |")
    say(operator, "let me in", by=MARKUP)
    await operator.states("answered", "not_allowed")
    home = await open_console(operator, page)
    await page.until(f"location.href === '{home}'")
    assert "Working" in await page.text("h1")

    # Markup stays text: in the list, in a name, in the request and in the answer.
    assert MARKUP in await page.text("#request-1")
    assert "<img src=x" in await page.text("#request-2")
    await page.click("#request-1 a")
    await page.shows("#asked", MARKUP)
    assert "<script>window.ran=1</script>" in await page.text("#answer")
    assert await page.text("#answer strong") == "bold"
    assert "right" in await page.value("getComputedStyle(document.querySelector('td')).textAlign")
    assert "Answered" in await page.text("#timeline")
    assert not await page.value("document.querySelector('main :is(img, script, [href^=j])')")
    assert not await page.value("window.ran")

    # Letting someone in drops nobody, on an install that has no allowlist of its own.
    await page.go(f"{home}requests/2")
    assert "connector allow 'local:<img" in await page.text("#standing")
    assert "can set the agent to work" in await page.text("#to-allow")
    await page.click("#allow button")
    await page.shows("#standing", "They are allowed now.")
    await page.click("#retry button")
    say(operator, "and me?")
    await operator.states("answered", "answered", "answered")

    # It stays live while someone types, and loses neither their words nor their place.
    await page.go(home)
    await page.click("#hold button")
    await page.shows("h1", "On hold")
    await page.click("[name=q]")
    await page.type("weekly rep")
    await page.shows("#matches", "No request matches")
    say(operator, "the weekly report, please")
    await page.shows("#request-4 .badge", "held")
    await page.type("ort")
    assert await page.value("document.activeElement.value") == "weekly report"

    # It says so when the connector is gone, and carries on when it is back, though its port is 0.
    await run.kill()
    await page.shows("#offline", "does not answer")
    await operator.start()
    await page.until("document.getElementById('offline').hidden")
    assert [each for each in page.fetched if not each.startswith(home)] == []


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
async def test_an_agent_that_cannot_start_needs_attention(
    database, operator, page, request, tmp_path
):
    agent = tmp_path / "agent"
    agent.write_text("#!/bin/sh\necho fine\n")
    agent.chmod(0o755)
    settings = {"agent": {"kind": "command", "command": [agent]}}
    if database == "postgresql":
        settings["database"] = request.getfixturevalue("postgres_url")
    operator.configure(**settings)
    await operator.start()
    async with aclosing(Operator(tmp_path / "rack")) as rack:
        if database == "postgresql":
            rack.configure(**settings)
            await rack.start(command="worker", ready="connector: working")
        agent.chmod(0o644)
        say(operator, "one")
        say(operator, "two")
        await operator.states("agent_failed", "agent_failed")

        home = await open_console(operator, page)
        assert "Needs attention" in await page.text("h1")
        assert "Permission denied" in await page.text("#failing")
        assert await ask(access(operator)["port"], "GET /healthz HTTP/1.1") == 503
        await page.go(f"{home}healthz")
        assert json.loads(await page.text("pre"))["problems"] == ["The agent cannot be started."]

        agent.chmod(0o755)
        await page.go(home)
        await page.click("#retry-failed button")
        await operator.states("answered", "answered")
        await page.shows("h1", "Working")
        assert await ask(access(operator)["port"], "GET /healthz HTTP/1.1") == 200


async def test_an_upgrade_under_a_live_run_does_its_console_no_harm(operator, page, tmp_path):
    installed = tmp_path / "installed"
    shutil.copytree(Path(connector.__file__).parent, installed / "connector")
    operator.env["PYTHONPATH"] = str(installed)
    await operator.start()
    say(operator, "hello")
    await operator.states("answered")
    await eventually(lambda: (operator.state_dir / "console.json").exists())

    for file in installed.rglob("*.*"):
        file.write_text("{{ of another release")
    halfway = [installed / "jinja2.py", installed / "prometheus_client.py"]
    for library in halfway:
        library.write_text("import something_not_yet_installed")
    home = await open_console(operator, page)
    assert "run connector restart" in await page.text("main")
    assert await ask(access(operator)["port"], "GET /healthz HTTP/1.1") == 200
    assert await ask(access(operator)["port"], "GET /metrics HTTP/1.1") == 503

    for library in halfway:
        library.unlink()
    await page.go(home)
    await page.click("#hold button")
    await page.shows("h1", "On hold")
    assert await page.value("getComputedStyle(document.body).fontSize") == "14px"
    for path in ("requests/1", "threads/1", "spend", "metrics"):
        line = f"GET /{path}?token={access(operator)['token']} HTTP/1.1"
        assert await ask(access(operator)["port"], line) == 200
