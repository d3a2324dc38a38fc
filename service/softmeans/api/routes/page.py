"""The page for people: static files that call the public API."""

import html
from functools import cache
from pathlib import Path
from string import Template

from fastapi import APIRouter, HTTPException, Request, Response

import softmeans
from softmeans import report

router = APIRouter(include_in_schema=False)

_PACKAGE = Path(softmeans.__file__).parent
_FOLDER = _PACKAGE / "page"
# A wheel has the examples beside the page, and a checkout in a folder of their own.
_EXAMPLES = _FOLDER if (_FOLDER / "iris.csv").exists() else _PACKAGE.parents[1] / "examples"
_MEDIA_TYPES = {
    ".css": "text/css",
    ".csv": "text/csv",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}

_HEADERS = {
    # The frame that shows a report inherits this policy.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    f"style-src 'self' {report.STYLE_SOURCE}; img-src 'self' data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # Or an upgrade could mix old scripts with new.
}


@cache
def _files() -> dict[str, tuple[bytes, str]]:
    paths = [*_FOLDER.iterdir(), *_EXAMPLES.glob("*.csv")]
    return {
        path.name: (path.read_bytes(), _MEDIA_TYPES[path.suffix])
        for path in paths
        if path.suffix in _MEDIA_TYPES
    }


@router.get("/")
def get_page(request: Request) -> Response:
    page = Template((_FOLDER / "index.html").read_text("utf-8"))
    root = html.escape(request.scope["root_path"])
    return Response(page.substitute(root=root), headers=_HEADERS, media_type="text/html")


@router.get("/page/{name}")
def get_page_file(name: str) -> Response:
    if name not in _files():
        raise HTTPException(404)
    content, media_type = _files()[name]
    return Response(content, headers=_HEADERS, media_type=media_type)
