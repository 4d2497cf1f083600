import re

import pytest
from playwright.sync_api import expect, sync_playwright

from app import demo
from tests.app.web.visitor import Visitor
from tests.programs import require

_QUIET = (
    "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
)


@pytest.fixture(scope="session")
def heart(api, cohort):
    """The name of the demo's service, with the default method."""
    api.publish("web-heart", api.fit(cohort, "ensemble"), **demo.LISTING)
    return "web-heart"


@pytest.fixture(scope="session")
def builder(api):
    with Visitor(api) as visitor:
        yield visitor


# Playwright keeps an event loop running in this thread, which other modules' tests must not meet.
@pytest.fixture(scope="module")
def browser():
    chromium = require("chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_QUIET.split())


@pytest.fixture
def open_tab(browser, deployment):
    """Fails a test in which a script broke, the policy blocked something, or another host was asked."""
    contexts, troubles = [], []

    def keep_home(route):
        troubles.append(route.request.url)
        route.abort()

    def open_tab(width=1280, **options):
        contexts.append(
            browser.new_context(base_url=deployment.url, viewport={"width": width, "height": 800}, **options)
        )
        contexts[-1].route(re.compile(f"^(?!{re.escape(deployment.url)}/)"), keep_home)
        page = contexts[-1].new_page()
        # Playwright starts catching file choosers a moment after it is asked to, which a key press can beat.
        page.on("filechooser", lambda _: None)
        page.on("pageerror", troubles.append)
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and troubles.append(line.text))
        return page

    yield open_tab
    for context in contexts:
        context.close()
    assert troubles == []
