"""The console of a real `connector run`."""

import asyncio
import json
import socket
import stat

from connector.ledger.tables import local
from tests.support.browser import needs_chromium, open_page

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


@needs_chromium
async def test_an_operator_in_chromium(operator):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    operator.configure(console={"port": port}, allow=["ana"])
    home = f"http://127.0.0.1:{port}/"

    async with open_page() as page:
        run = await operator.start()
        say(operator, f"{MARKUP}\n\n{LINKS}")
        say(operator, "let me in", by=MARKUP)
        await operator.states("answered", "not_allowed")
        await page.go(f"{home}?token={access(operator)['token']}")
        assert await page.value("location.href") == home
        assert "Working" in await page.text("h1")

        # Markup stays text: in the list, in a name, in the request and in the answer.
        assert MARKUP in await page.text("#request-1")
        assert "<img src=x" in await page.text("#request-2")
        await page.click("#request-1 a")
        await page.shows("#asked", MARKUP)
        assert "<script>window.ran=1</script>" in await page.text("#answer")
        assert await page.text("#answer strong") == "bold"
        assert "Answered" in await page.text("#timeline")
        assert not await page.value("document.querySelector('main :is(img, script, [href^=j])')")
        assert not await page.value("window.ran")

        # A refusal is shown.
        await page.go(f"{home}requests/2")
        await page.click("#retry button")
        await page.shows("#refused", "cannot be retried: not_allowed")

        # It stays live while someone types, and loses neither their words nor their place.
        await page.go(home)
        await page.click("header button")
        await page.shows("h1", "On hold")
        await page.click("[name=q]")
        await page.type("weekly rep")
        await page.shows("#matches", "No request matches")
        say(operator, "the weekly report, please")
        await page.shows("#request-3", "admitted")
        await page.type("ort")
        assert await page.value("document.activeElement.value") == "weekly report"

        await page.click("#request-3 a")
        await page.click("#stop button")
        await page.shows("h1", "stopped")
        await page.click("#retry button")
        await page.shows("h1", "admitted")
        await page.click("header button")
        await operator.states("answered", "not_allowed", "answered")

        # Filters, and a phone in the dark.
        await page.emulate(360, 740, "dark")
        for address in (f"{home}requests/1", home):
            await page.go(address)
            assert await page.value("document.documentElement.scrollWidth") == 360
        assert await page.value("getComputedStyle(document.body).color") == "rgb(236, 236, 241)"
        await page.click(".tabs a:last-child")
        await page.until("document.querySelectorAll('#matches a').length === 1")
        assert "not allowed" in await page.text("#matches")

        # It says so when the connector is gone, and carries on when it is back.
        await run.kill()
        await page.shows("#offline", "does not answer")
        await operator.start()
        await page.until("document.getElementById('offline').hidden")

        assert page.complaints == []
        assert [each for each in page.fetched if not each.startswith(home)] == []
