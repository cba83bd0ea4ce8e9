"""The system's browsers, headless, on pages that must raise no error and ask for nothing but files."""

import shutil
from contextlib import contextmanager

import pytest

QUIET = "--disable-background-networking --disable-component-update --disable-sync --no-first-run --disable-quic"
# Imitating a GPU and drawing the browser's own bars would cost as much as the pages do.
LEAN = "--disable-gpu --disable-software-rasterizer"
UNUSED = """WebUIOmniboxPopup WebUIOmniboxAimPopup WebUIOmniboxFullPopup InitialWebUI WebUIReloadButton AimEnabled
    PreloadTopChromeWebUI SpareRendererForSitePerProcess MediaRouter DialMediaRouteProvider NetworkTimeServiceQuerying
    OptimizationHints Translate PaintHolding AvoidUnnecessaryBeforeUnloadCheckSync DestroyProfileOnBrowserClose"""
"""Chromium reads only one such list, so this has what matters of Playwright's own."""
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


@contextmanager
def launched(name):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which(name) or shutil.which(f"{name}-esr")):
        pytest.skip(f"needs {name} on the PATH")
    with playwright.sync_playwright() as driver:
        if name == "chromium":
            options = f"{QUIET} {LEAN} --disable-features={','.join(UNUSED.split())}"
            yield driver.chromium.launch(executable_path=program, args=options.split())
        else:  # This channel drives an unpatched Firefox.
            yield driver.firefox.launch(channel="moz-firefox", executable_path=program)


@contextmanager
def watched(browser, **options):
    context, faults = browser.new_context(**options), []

    def watch(page):
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "ERR_FILE_NOT_FOUND" in message.text or faults.append(message.text))
        page.on("dialog", lambda box: box.accept() if box.type == "beforeunload" else faults.append(box.dismiss()))
        page.on("request", lambda one: one.url.startswith(("data:", "blob:", "file:")) or faults.append(one.url))

    context.on("page", watch)
    yield context
    context.close()
    assert not faults


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def each(page, selector, expression="node.textContent"):
    return page.eval_on_selector_all(selector, f"nodes => nodes.map(node => {expression})")


def download(page, selector, path):
    with page.expect_download() as started:
        page.click(selector)
    started.value.save_as(path)
    return path
