"""Headless browsers, for the pages that convpipe writes and serves."""

import itertools
import json
import shutil
import subprocess
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from conftest import unavailable
from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@contextmanager
def browser_page():
    chromium = shutil.which("chromium") or unavailable("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page()


def in_chromium(address, expression):
    with browser_page() as page:
        page.goto(address)
        return page.evaluate(expression)


def in_firefox(address, expression):
    """By WebDriver BiDi, since Playwright drives only its own build of Firefox."""
    from websocket import create_connection

    firefox = shutil.which("firefox-esr") or shutil.which("firefox") or unavailable("Firefox is not installed")
    with TemporaryDirectory() as profile:
        command = [firefox, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                listening = next(line for line in process.stderr if "BiDi listening" in line).split()[-1]
                connection, numbers = (
                    create_connection(f"{listening}/session", 60, suppress_origin=True),
                    itertools.count(),
                )

                def call(method, **parameters):
                    connection.send(json.dumps({"id": next(numbers), "method": method, "params": parameters}))
                    return json.loads(connection.recv())["result"]

                call("session.new", capabilities={})
                context = call("browsingContext.create", type="tab")["context"]
                call("browsingContext.navigate", context=context, url=address, wait="complete")
                script = f"Promise.resolve({expression}).then(JSON.stringify)"
                answer = call("script.evaluate", expression=script, target={"context": context}, awaitPromise=True)
                return json.loads(answer["result"]["value"])
            finally:
                process.terminate()
