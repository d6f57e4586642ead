"""The interactive reference and the manual. Both link by relative URLs, and need no network."""

import re
from html import escape
from itertools import pairwise
from pathlib import Path

from fastapi.openapi.docs import get_swagger_ui_html
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

# The wheel holds the manual and the examples inside the package, and a checkout beside it.
ROOT = next(p for p in Path(__file__).parents if (p / "examples").is_dir())
MANUAL = ("docs/**/*.md", "docs/**/*.png", "docs/**/*.svg", "examples/*")

PAGE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>{title}</title>
<style>
body {{ font: 1rem/1.5 system-ui; max-width: 56rem; margin: auto; padding: 1rem }}
pre, table {{ display: block; overflow-x: auto }}
pre {{ background: #8882; padding: 0.75rem }}
table {{ border-collapse: collapse }}
th, td {{ border: 1px solid #8886; padding: 0.25rem 0.5rem; text-align: left }}
img {{ max-width: 100% }}
</style>
{body}
"""


async def swagger(_: Request) -> Response:
    return get_swagger_ui_html(
        title="statepath",
        openapi_url="openapi.json",
        swagger_js_url="docs/static/swagger-ui-bundle.js",
        swagger_css_url="docs/static/swagger-ui.css",
        swagger_favicon_url="docs/static/favicon.png",
        swagger_ui_parameters={"validatorUrl": None},
    )


def manual(request: Request) -> Response:
    """The README at the top, and the files that it links to, at their paths in the project."""
    found = (file for pattern in MANUAL for file in ROOT.glob(pattern) if file.is_file())
    files = {file.relative_to(ROOT).as_posix(): file for file in found}
    files[""] = files["README.md"] = ROOT / "README.md"
    if (file := files.get(request.path_params["path"])) is None:
        raise HTTPException(404)
    if file.suffix != ".md":
        return FileResponse(file)
    return HTMLResponse(_page(file.read_text("utf-8")))


def _page(text: str) -> str:
    from markdown_it import MarkdownIt  # Most starts do not need it.

    markdown = MarkdownIt("js-default")  # It has tables, and lets no HTML through.
    tokens = markdown.parse(text)
    headings = [(a, b.content) for a, b in pairwise(tokens) if a.type == "heading_open"]
    for opening, heading in headings:
        opening.attrSet("id", re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-"))
    body = markdown.renderer.render(tokens, markdown.options, {})
    return PAGE.format(title=escape(headings[0][1]), body=body)


routes: list[BaseRoute] = [
    Route("/docs", swagger),
    Mount("/docs/static", StaticFiles(packages=[("fastapi_offline", "static")])),
    Route("/manual/{path:path}", manual),
]
