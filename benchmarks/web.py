"""The page in Chromium: from a hook to the screen, and its first view over a large store."""

import itertools
import statistics
import time

from benchmarks.filling import fill
from benchmarks.measure import Row, compare, interleave, milliseconds, sandbox
from tests.sandbox import payload
from tests.web.chromium import open_chromium
from tests.web.serving import Ui

EVENTS = 100
# `seen` gets the time of the first frame that shows the text: by the clock, and since navigation.
_WATCH = """(text) => {
  window.seen = new Promise((resolve) => {
    const observer = new MutationObserver(() => {
      if (!document.querySelector("main a.session")?.textContent.includes(text)) return;
      observer.disconnect();
      requestAnimationFrame(() => resolve([Date.now(), performance.now()]));
    });
    observer.observe(document, { childList: true, characterData: true, subtree: true });
  });
}"""


def run() -> list[Row]:
    return [_hook_to_page(), _first_view()]


def _hook_to_page() -> Row:
    with sandbox() as bus, open_chromium() as browser, browser.new_page() as page:
        bus.hook(payload("SessionStart"))
        bus.flush()
        page.goto(Ui(bus).link)
        page.wait_for_selector("a.session")
        delays = []
        for number, pause in zip(range(EVENTS), itertools.cycle(range(100, 200, 7))):
            page.evaluate(_WATCH, prompt := f"Request {number}.")
            time.sleep(pause / 1000)  # out of step with whatever polls
            started = time.time()
            bus.hook(payload("UserPromptSubmit", prompt=prompt, prompt_id=prompt))
            delays.append(page.evaluate("() => seen")[0] / 1000 - started)
    slow = statistics.quantiles(delays, n=20)[-1]
    return Row(
        "From a hook's start to an open page, 95th percentile",
        f"{milliseconds(slow)} (median {milliseconds(statistics.median(delays))})",
        target="≤ 200 ms",
        met=slow <= 0.2,
    )


def _first_view() -> Row:
    def opening(link: str) -> float:
        with browser.new_page() as page:
            page.add_init_script(f"({_WATCH})('')")
            page.goto(link)
            return float(page.evaluate("() => seen")[1] / 1000)

    with sandbox() as small, sandbox() as large:
        fill(small.home, 1000)
        fill(large.home, 1_000_000)
        few, many = Ui(small).link, Ui(large).link
        with open_chromium() as browser:
            seconds = interleave({"few": lambda: opening(few), "many": lambda: opening(many)}, 15)
    what = "The page's first view, with a million stored events"
    return compare(what, seconds["many"], "a thousand", seconds["few"], at_most=2)
