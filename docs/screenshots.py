"""Make the pictures of the playground again: `python -m docs.screenshots`.

They look best where the font Inter is installed.
"""

import io
import tempfile
from pathlib import Path

from PIL import Image

from tests.support.browser import Visit, chromium
from tests.support.server import ROOT, serving

IMAGES = Path(__file__).parent / "images"


def save(visit: Visit, last_card: str, name: str) -> None:
    """The page down to this card, with a palette to keep the file small."""
    visit.page.evaluate("document.activeElement.blur(); scrollTo(0, 0)")
    card = visit.page.locator(last_card).bounding_box()
    height = int(card["y"] + card["height"]) + 12
    visit.page.set_viewport_size(visit.page.viewport_size | {"height": height})
    picture = visit.settle().page.screenshot(animations="disabled")
    image = Image.open(io.BytesIO(picture)).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(IMAGES / name, optimize=True)


def fit_river(visit: Visit) -> Visit:
    visit.open().upload(None, (ROOT / "examples/data/river.csv").read_bytes(), "river.csv")
    visit.click("Fit")
    for state, name in enumerate(["low", "usual", "high"]):
        visit.page.get_by_label(f"Name of state {state}").fill(name)
        visit.page.keyboard.press("Tab")
    return visit.settle()


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Path(folder)) as server,
        chromium() as browser,
    ):

        def visit(**options: object) -> Visit:
            return Visit(browser, server.url, device_scale_factor=1.5, **options)

        save(fit_river(visit()), "#takeaway", "playground-fit.png")
        save(visit().open("machine").point(4, 1), "#timeline", "playground.png")


if __name__ == "__main__":
    main()
