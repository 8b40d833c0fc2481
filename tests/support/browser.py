"""Headless Chromium, driven over the pipe form of its debugging protocol."""
import itertools
import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from .wait import wait_until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe", "--hide-scrollbars",
         # These only save processor time.
         "--disable-smooth-scrolling", "--disable-extensions", "--in-process-gpu",
         # Or it ignores all changes of the address after 200 in ten seconds.
         "--disable-ipc-flooding-protection",
         "--disable-features=BackForwardCache,RenderDocument,SpareRendererForSitePerProcess,"
         "WebUIOmniboxPopup,WebUIOmniboxAimPopup,PaintHolding"]
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowRight": 39, "ArrowDown": 40}


class Browser:
    def __init__(self):
        program = shutil.which("chromium") or pytest.skip("chromium is not installed")
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        flags = FLAGS + [f"--user-data-dir={self.profile.name}"]
        flags += ["--no-sandbox"] * (os.geteuid() == 0)
        self.pipe, theirs = socket.socketpair()
        self.pipe.settimeout(120)
        with theirs:
            self.process = subprocess.Popen(
                ["sh", "-c", 'exec "$@" 3<&0 4<&0 </dev/null', "sh", program, *flags],
                stdin=theirs, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.ids = itertools.count(1)
        self.unread = b""
        self.events: list[dict] = []
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.emulate()

    def __enter__(self) -> "Browser":
        return self

    def __exit__(self, *_: object) -> None:
        self.pipe.close()
        self.process.terminate()
        self.process.wait()
        self.profile.cleanup()

    def call(self, method: str, **parameters: object) -> dict:
        request = {"id": next(self.ids), "method": method, "params": parameters} | self.session
        self.pipe.sendall(json.dumps(request).encode() + b"\0")
        while True:
            while b"\0" not in self.unread:
                received = self.pipe.recv(1 << 20)
                assert received, "Chromium ended"
                self.unread += received
            text, self.unread = self.unread.split(b"\0", 1)
            message = json.loads(text)
            if message.get("id") == request["id"]:
                assert "error" not in message, message
                return message["result"]
            self.events.append(message)

    def open(self, page: Path, view: str = "") -> None:
        """Loads the page afresh. `view` follows the # of its address."""
        # Another query each time, or a change of view alone would load nothing.
        self.load("Page.navigate", url=f"{page.as_uri()}?{next(self.ids)}#{view}")

    def load(self, method: str, **parameters: object) -> None:
        self.evaluate("window.isStale = true")
        self.call(method, **parameters)
        wait_until(lambda: self.evaluate(
            "!window.isStale && document.readyState === 'complete'"), "the page", timeout=120)

    def reload(self) -> None:
        self.load("Page.reload")

    def travel(self, steps: int) -> None:
        """Back or forward, within the page."""
        self.evaluate("new Promise((done) => { addEventListener('popstate', () => done());"
                      f" history.go({steps}); }})")

    def emulate(self, width: int = 1280, scheme: str = "light") -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=600,
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])

    def evaluate(self, script: str):
        outcome = self.call("Runtime.evaluate", expression=script, returnByValue=True,
                            awaitPromise=True)
        assert "exceptionDetails" not in outcome, outcome
        return outcome["result"].get("value")

    def texts(self, selector: str) -> list[str]:
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})]"
                             ".map((found) => found.textContent)")

    def click(self, selector: str) -> None:
        """With the mouse, so the element must be in sight."""
        x, y = self.evaluate(f"""{{
            const target = document.querySelector({json.dumps(selector)});
            target.scrollIntoView({{block: 'nearest'}});
            const box = target.getClientRects()[0];
            [box.x + box.width / 2, box.y + box.height / 2] }}""")
        for event in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=event, x=x, y=y, button="left", clickCount=1)

    def press(self, key: str) -> None:
        for event in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=event, key=key, code=key,
                      windowsVirtualKeyCode=KEY_CODES[key], text="\r" * (key == "Enter"))

    def choose(self, selector: str, value: str) -> None:
        """One of a select's options."""
        assert self.evaluate(f"""{{
            const select = document.querySelector({json.dumps(selector)});
            select.focus();
            select.value = {json.dumps(value)};
            const isOffered = select.selectedIndex >= 0;
            select.dispatchEvent(new Event('change'));
            isOffered }}"""), f"{selector} does not offer {value}"

    def type(self, selector: str, text: str) -> None:
        self.evaluate(f"document.querySelector({json.dumps(selector)}).select()")
        self.call("Input.insertText", text=text)

    def count(self, selector: str) -> int:
        return self.evaluate(f"document.querySelectorAll({json.dumps(selector)}).length")

    @property
    def complaints(self) -> list[dict]:
        """Script errors, policy violations, and requests for anything but the page itself."""
        return [event for event in self.events
                if event["method"] in ("Runtime.exceptionThrown", "Log.entryAdded")
                or (event["method"] == "Network.requestWillBeSent"
                    and event["params"].get("type") != "Document")]
