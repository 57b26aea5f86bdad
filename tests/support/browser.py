"""Real Chromium, driven over its DevTools protocol."""

import base64
import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import aiohttp
import pytest

from tests.support.process import eventually

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--hide-scrollbars"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
    "--remote-debugging-port=0",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),  # it will not start as root otherwise
]


class Page:
    def __init__(self, socket):
        self.fetched = []  # every address that it asked for
        self.complaints = []  # uncaught errors, and whatever the content policy blocked
        self._socket = socket
        self._numbers = itertools.count(1)

    async def call(self, method, **params):
        number = next(self._numbers)
        await self._socket.send_json({"id": number, "method": method, "params": params})
        while (message := await self._socket.receive_json()).get("id") != number:
            self._note(message.get("method"), message.get("params"))
        assert "error" not in message, message
        return message["result"]

    def _note(self, event, facts):
        if event == "Network.requestWillBeSent":
            self.fetched.append(facts["request"]["url"])
        elif event == "Runtime.exceptionThrown" or (
            event == "Log.entryAdded" and facts["entry"]["source"] == "security"
        ):
            self.complaints.append(facts)

    async def value(self, expression):
        result = await self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    async def until(self, expression):
        return await eventually(
            lambda: self.value(f"Boolean({expression})"), patience=30, every=0.1
        )

    async def go(self, address):
        await self.value("window.left = true")
        await self.call("Page.navigate", url=address)
        await self.until("!window.left && document.readyState === 'complete'")

    async def text(self, selector):
        return await self.value(f"{_find(selector)}?.innerText ?? ''")

    async def shows(self, selector, text):
        await self.until(f"{_find(selector)}?.innerText.includes({json.dumps(text)})")

    async def click(self, selector):
        """With the mouse, so whatever is hidden or covered cannot be clicked. Returns where."""
        at_rest = "document.readyState === 'complete' && !document.body.matches('.resting')"
        await self.until(f"{at_rest} && {_find(selector)}")
        if not await self.in_sight(selector):
            await self.value(f"{_find(selector)}.scrollIntoView({{block: 'center'}})")
        box = await self.box(selector)
        at = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        await self.click_at(at)
        return at

    async def click_at(self, at, count=1):
        for kind in ("mousePressed", "mouseReleased"):
            await self.call(
                "Input.dispatchMouseEvent", type=kind, button="left", clickCount=count, **at
            )

    async def box(self, selector):
        return await self.value(f"{_find(selector)}.getBoundingClientRect().toJSON()")

    async def in_sight(self, selector):
        box = await self.box(selector)
        width, height = await self.value("[innerWidth, innerHeight]")
        return (
            0 <= box["left"] < box["right"] <= width and 0 <= box["top"] < box["bottom"] <= height
        )

    async def has_focus(self, selector):
        await self.until(f"document.activeElement === {_find(selector)}")

    async def press_enter(self, on=None):
        if on:
            await self.value(f"{_find(on)}.focus()")
        key = {"key": "Enter", "code": "Enter", "windowsVirtualKeyCode": 13}
        await self.call("Input.dispatchKeyEvent", type="keyDown", text="\r", **key)
        await self.call("Input.dispatchKeyEvent", type="keyUp", **key)

    async def type(self, text):
        await self.call("Input.insertText", text=text)

    async def emulate(self, width, height, scheme="light"):
        size = {"width": width, "height": height, "mobile": width < 600}
        await self.call("Emulation.setDeviceMetricsOverride", deviceScaleFactor=1, **size)
        preference = {"name": "prefers-color-scheme", "value": scheme}
        await self.call("Emulation.setEmulatedMedia", features=[preference])

    async def screenshot(self, path):
        Path(path).write_bytes(
            base64.b64decode((await self.call("Page.captureScreenshot"))["data"])
        )


def _find(selector):
    return f"document.querySelector({json.dumps(selector)})"


@contextlib.contextmanager
def running_chromium():
    """Yields the browser's profile folder, in which it announces its port."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        process = subprocess.Popen(
            [CHROMIUM, *_FLAGS, f"--user-data-dir={profile}", "about:blank"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            yield Path(profile)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextlib.asynccontextmanager
async def open_page(profile):
    announced = profile / "DevToolsActivePort"
    port, *_ = await eventually(lambda: announced.exists() and announced.read_text().split())
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as http:
        async with http.put("/json/new") as response:
            tab = await response.json()
        try:
            async with http.ws_connect(f"/devtools/page/{tab['id']}", max_msg_size=0) as socket:
                page = Page(socket)
                for domain in ("Runtime", "Network", "Log"):
                    await page.call(f"{domain}.enable")
                await page.emulate(1120, 810)
                yield page
        finally:
            async with http.get(f"/json/close/{tab['id']}"):
                pass


@pytest.fixture(scope="session")
def chromium():
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    with running_chromium() as profile:
        yield profile


@pytest.fixture
async def page(chromium):
    """A new tab. A script's error, or anything that the content policy blocks, fails the test."""
    async with open_page(chromium) as opened:
        yield opened
        await opened.value("0")  # collects the events that are on their way
        assert opened.complaints == []
