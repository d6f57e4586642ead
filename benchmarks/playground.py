"""The playground's timeline at 100,000 steps: `python -m benchmarks.playground`.

It reports the processor time of the page's main thread, which a busy machine leaves alone.
At 60 frames a second, a frame may take 16.7 ms.
"""

import tempfile
from pathlib import Path

from tests.support.browser import Visit, chromium
from tests.support.server import serving

FRAMES = 120

# One key press a frame, back and forth, so that every frame is drawn anew.
PRESS = """async ([keys, frames]) => {
  const canvas = document.querySelector("#timeline canvas");
  for (let frame = 0; frame < frames; frame++) {
    canvas.dispatchEvent(new KeyboardEvent("keydown", { key: keys[frame % keys.length] }));
    await new Promise(requestAnimationFrame);
  }
}"""


def measure(visit: Visit) -> None:
    devtools = visit.open().context.new_cdp_session(visit.page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def milliseconds() -> float:
        metrics = devtools.send("Performance.getMetrics")["metrics"]
        return 1000 * next(one["value"] for one in metrics if one["name"] == "TaskDuration")

    def report(what: str, keys: list[str]) -> None:
        before = milliseconds()
        visit.page.evaluate(PRESS, [keys, FRAMES])
        print(f"{what}: {(milliseconds() - before) / FRAMES:.1f} ms a frame")

    before = milliseconds()
    visit.open("regimes").compare().page.locator("#timeline canvas").scroll_into_view_if_needed()
    print(f"opening the example, with every comparison: {milliseconds() - before:.0f} ms")
    report("zooming between 100,000 and 50,000 steps", ["+", "-"])
    visit.page.evaluate(PRESS, [["+"], 7])
    report("moving across 780 steps", ["ArrowLeft", "ArrowRight"])


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Path(folder)) as server,
        chromium() as browser,
    ):
        measure(Visit(browser, server.url))
