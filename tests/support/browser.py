"""Real Chromium, driven over its DevTools protocol."""

import asyncio
import base64
import contextlib
import itertools
import json
import os
import shutil
import signal
import tempfile
from pathlib import Path

import aiohttp
import pytest

from tests.support.process import eventually

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")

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
        return await eventually(lambda: self.value(f"Boolean({expression})"), patience=30)

    async def go(self, address):
        await self.value("window.left = true")
        await self.call("Page.navigate", url=address)
        await self.until("!window.left && document.readyState === 'complete'")

    async def text(self, selector):
        return await self.value(f"{_find(selector)}?.innerText ?? ''")

    async def shows(self, selector, text):
        await self.until(f"{_find(selector)}?.innerText.includes({json.dumps(text)})")

    async def click(self, selector):
        """With the mouse, so whatever is hidden or covered cannot be clicked."""
        await self.until(f"document.readyState === 'complete' && {_find(selector)}")
        await self.value(f"{_find(selector)}.scrollIntoView({{block: 'center'}})")
        box = await self.value(f"{_find(selector)}.getBoundingClientRect().toJSON()")
        at = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            await self.call(
                "Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **at
            )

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


@contextlib.asynccontextmanager
async def open_page():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        process = await asyncio.create_subprocess_exec(
            *(CHROMIUM, *_FLAGS, f"--user-data-dir={profile}", "about:blank"),
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            announced = Path(profile, "DevToolsActivePort")
            port, *_ = await eventually(
                lambda: announced.exists() and announced.read_text().split()
            )
            async with aiohttp.ClientSession() as http:
                async with http.put(f"http://127.0.0.1:{port}/json/new") as response:
                    address = (await response.json())["webSocketDebuggerUrl"]
                async with http.ws_connect(address, max_msg_size=0) as socket:
                    page = Page(socket)
                    for domain in ("Runtime", "Network", "Log"):
                        await page.call(f"{domain}.enable")
                    yield page
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
