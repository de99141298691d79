"""A real browser that may reach nothing but the test's own server, and a JupyterLab for it."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

from tests.support import missing

PATIENCE = 180  # seconds, which allow for compiling the kernels
NO_CALLS_HOME = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
]
LAB_OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--port=0",
    "--ServerApp.base_url=/user/someone/",  # as under JupyterHub
    "--expose-app-in-browser",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]


@contextlib.contextmanager
def watched_page():
    """Fails at the end if the page had an error, opened a dialog, or asked for the network."""
    faults = []

    def refuse(route):
        faults.append(f"request for {route.request.url}")
        route.abort()

    def answer(dialog):
        if dialog.type != "beforeunload":  # JupyterLab's own, if a notebook has changed
            faults.append(dialog.message)
        dialog.accept()

    def is_foreign(url):
        return urlsplit(url).hostname not in ("127.0.0.1", None)

    program = shutil.which("chromium") or missing("the program chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=NO_CALLS_HOME)
        page = browser.new_page(viewport={"width": 1200, "height": 2000})
        page.set_default_timeout(1000 * PATIENCE)
        expect.set_options(timeout=1000 * PATIENCE)
        page.route(is_foreign, refuse)
        page.on("console", lambda note: note.type == "error" and faults.append(note.text))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", answer)
        yield page
    assert not faults, faults


@contextlib.contextmanager
def jupyter_lab(folder):
    """Yields a function from a notebook's name to its address."""
    home = folder / ".jupyter"
    private = {f"JUPYTER_{kind}_DIR": str(home) for kind in ("CONFIG", "DATA", "RUNTIME")}
    program = [sys.executable, "-m", "jupyterlab", *LAB_OPTIONS]
    with subprocess.Popen(program, cwd=folder, env=os.environ | private) as server:
        try:
            # This page is written after the server's details, once it listens.
            while not (home / f"jpserver-{server.pid}-open.html").exists():
                assert server.poll() is None, "JupyterLab did not start"
                time.sleep(0.1)
            details = json.loads((home / f"jpserver-{server.pid}.json").read_text())
            lab, token = f"{details['url']}lab", details["token"]
            yield lambda name: f"{lab}/workspaces/{Path(name).stem}/tree/{name}?token={token}"
        finally:
            server.terminate()


def open_notebook(page, address):
    page.goto(address)
    kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
    page.wait_for_function(f"{kernel}?.status === 'idle'")


def command(page, name):
    """Start one of JupyterLab's commands, without waiting for its end."""
    page.evaluate(f"void jupyterapp.commands.execute('{name}')")


def output_of(page, number):
    return page.locator(".jp-CodeCell").nth(number).locator(".jp-Cell-outputArea")


def select_cell(page, number):
    page.evaluate(f"jupyterapp.shell.currentWidget.content.activeCellIndex = {number}")


def run_cell(page, number, new_source=None):
    select_cell(page, number)
    if new_source:
        cell = "jupyterapp.shell.currentWidget.content.activeCell.model.sharedModel"
        page.evaluate(f"source => {cell}.setSource(source)", new_source)
    command(page, "notebook:run-cell")
    return output_of(page, number)


def save(page):
    page.evaluate("jupyterapp.shell.currentWidget.context.save()")


def eventually(holds):
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def chart(within, title):
    """The chart whose title starts so, once it has been drawn."""
    box = within.locator(f".gpf > div:visible:has(> h4:text-matches('^{title}'))").first
    expect(box.locator("canvas").first).to_be_visible()
    return box


def column(box, name, layer=0):
    """What BokehJS holds for a chart."""
    return box.evaluate(f"box => [...box.figure.renderers[{layer}].data_source.data.{name}]")
