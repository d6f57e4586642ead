"""Make the pictures of the playground again: `python -m docs.screenshots`.

They look best where the font Inter is installed.
"""

import io
import tempfile
from pathlib import Path

from PIL import Image

from tests.support.browser import Visit, chromium
from tests.support.server import serving

IMAGES = Path(__file__).parent / "images"


def save(visit: Visit, last_card: str, name: str) -> None:
    """The page down to this card, with a palette to keep the file small."""
    card = visit.page.locator(last_card).bounding_box()
    height = int(card["y"] + card["height"]) + 12
    visit.page.set_viewport_size(visit.page.viewport_size | {"height": height})
    image = Image.open(io.BytesIO(visit.page.screenshot())).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(IMAGES / name, optimize=True)


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Path(folder)) as server,
        chromium() as browser,
    ):
        desktop = Visit(browser, server.url, device_scale_factor=1.5).open("machine")
        desktop.cell(4, 1).hover()
        save(desktop, "#timeline", "playground.png")

        small = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
        phone = Visit(browser, server.url, device_scale_factor=1.5, color_scheme="dark", **small)
        save(phone.open(), "#trellis", "playground-phone.png")


if __name__ == "__main__":
    main()
