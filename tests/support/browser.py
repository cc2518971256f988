"""Headless Chromium that can reach nothing but the server under test."""

import contextlib

from playwright.sync_api import sync_playwright

from tests.support.programs import require_program


@contextlib.contextmanager
def browser_page(origin, size=(1400, 800)):
    """A page whose requests fail unless they start with `origin`."""
    chromium = require_program("chromium", "chromium-browser", "google-chrome")
    no_lookups = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[no_lookups])
        viewport = {"width": size[0], "height": size[1]}
        context = browser.new_context(viewport=viewport, service_workers="block")
        context.set_default_timeout(120_000)
        context.route(lambda url: not url.startswith(origin), lambda route: route.abort())
        yield context.new_page()
        browser.close()
