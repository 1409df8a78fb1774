"""Measures in Chromium how long an HTML report takes to open, and to answer each kind of click.

Run `python tests/reports/benchmark.py REPORT.html...`, or call `measure_report`.
"""

import argparse
import shutil
from collections import defaultdict
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

OPEN_TARGET_MS = 1500
CLICK_TARGET_MS = 200

# Each scenario is a URL fragment, and the selectors to click in turn. One that matches nothing is skipped.
_PIPELINE_CLICKS = ["tbody .pipeline a", ".card-header", ".edge", ".switch a:nth-child(2)", ".switch a:nth-child(3)"]
_ASSET_CLICKS = [".expansion", ".column-toggle", ".card-header", ".filters input", "a.column", ".edge"]
SCENARIOS = {
    "folders": ("#/map", [".filters input", ".filters input", ".edge", *[".cluster > .card-header"] * 3]),
    "largest pipeline": ("#/pipelines?sort=-activities", _PIPELINE_CLICKS),
    "busiest pipeline": ("#/pipelines?sort=-hand-offs-in", _PIPELINE_CLICKS),
    "trigger": ("#/schedules", ["tbody .trigger a"]),
    "lineage": ("#/lineage", [".card-header", "#panel li a", *_ASSET_CLICKS]),
    "most connected asset": ("#/lineage", ["#panel li a", *_ASSET_CLICKS]),
    "list": ("#/source-to-target", ["th button", ".list > .more"]),
}

# A task that is queued from an animation frame callback runs once that frame is painted.
_WAIT_FOR_PAINT = "await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));"
_MEASURE_OPEN = f"""async () => {{
    while (!document.querySelector("#tabs a")) await new Promise((resolve) => setTimeout(resolve, 5));
    {_WAIT_FOR_PAINT}
    return performance.now();
}}"""
_MEASURE_ACTION = f"""async ([selector, text]) => {{
    const element = document.querySelector(selector);
    if (!element || element.hidden) return null;
    const [start, fragment] = [performance.now(), location.hash];
    const rendered = new Promise((resolve) => addEventListener("hashchange", resolve, {{ once: true }}));
    if (text) {{
        element.value = text;
        element.dispatchEvent(new Event("input"));
    }} else {{
        element.dispatchEvent(new MouseEvent("click", {{ bubbles: true, cancelable: true }}));
    }}
    if (location.hash !== fragment && element.tagName !== "BUTTON") await rendered;
    {_WAIT_FOR_PAINT}
    return performance.now() - start;
}}"""
_NAVIGATE = f"async (fragment) => {{ location.hash = fragment; {_WAIT_FOR_PAINT} {_WAIT_FOR_PAINT} }}"


def launch_browser(playwright):
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-quic"])


def _iter_durations(page, path):
    """Yield the name and the milliseconds of opening the report, and then of each action."""
    page.goto(path.resolve().as_uri(), wait_until="commit")
    yield "open", page.evaluate(_MEASURE_OPEN)
    for index, title in enumerate(page.locator("#tabs a").all_text_contents(), 1):
        yield f"tab {title}", page.evaluate(_MEASURE_ACTION, [f"#tabs a:nth-child({index})", None])
    yield "search", page.evaluate(_MEASURE_ACTION, ["#search", "a"])
    for name, (fragment, selectors) in SCENARIOS.items():
        page.evaluate(_NAVIGATE, fragment)
        for step, selector in enumerate(selectors, 1):
            if (milliseconds := page.evaluate(_MEASURE_ACTION, [selector, None])) is not None:
                yield f"{name}, click {step} on {selector}", milliseconds


def measure_durations(browser, path, repeat_count=3):
    """Return the median milliseconds of "open" and of each action. Each repeat uses a new page, with cold caches."""
    samples = defaultdict(list)
    for _ in range(repeat_count):
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        for name, milliseconds in _iter_durations(page, Path(path)):
            samples[name].append(milliseconds)
        page.close()
    return {name: median(values) for name, values in samples.items()}


def measure_report(path, repeat_count=3):
    """Return `open_ms`, `median_click_ms`, `slowest_click_ms` and `slowest_click` for the report at `path`."""
    with sync_playwright() as playwright:
        durations = measure_durations(launch_browser(playwright), path, repeat_count)
    open_ms = durations.pop("open")
    slowest_click = max(durations, key=durations.get)
    return {
        "open_ms": open_ms,
        "median_click_ms": median(durations.values()),
        "slowest_click_ms": durations[slowest_click],
        "slowest_click": slowest_click,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("reports", nargs="+", type=Path, metavar="REPORT.html")
    parser.add_argument("--repeat", type=int, default=3, help="the number of runs that each median is taken over")
    arguments = parser.parse_args()
    meets_targets = True
    for path in arguments.reports:
        result = measure_report(path, arguments.repeat)
        print(
            f"{path.name}: opens in {result['open_ms']:.0f} ms; median click {result['median_click_ms']:.0f} ms; "
            f"slowest click {result['slowest_click_ms']:.0f} ms ({result['slowest_click']})"
        )
        meets_targets &= result["open_ms"] < OPEN_TARGET_MS and result["slowest_click_ms"] < CLICK_TARGET_MS
    return 0 if meets_targets else 1


if __name__ == "__main__":
    raise SystemExit(main())
