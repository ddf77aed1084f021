"""The system's Chromium, headless, under Playwright's synchronous API."""

import os
import shutil
import tempfile
from contextlib import closing, contextmanager

# With these it makes no connections of its own.
_FLAGS = """--disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync"""


@contextmanager
def open_chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Chromium is not installed. Run scripts/dev client."
    # Chromium keeps a socket in its temp folder, and a test's own path is too long for one.
    with tempfile.TemporaryDirectory(dir="/tmp") as short, sync_playwright() as playwright:
        env = {"PATH": os.defpath, "HOME": short, "TMPDIR": short}
        browser = playwright.chromium.launch(executable_path=program, args=_FLAGS.split(), env=env)
        with closing(browser):
            yield browser
