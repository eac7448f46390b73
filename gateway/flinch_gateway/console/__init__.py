"""The operator's console: static files that hold no data and talk to the admin API."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException

_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = [
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
    *(f"{directive} 'none'" for directive in ("base-uri", "form-action", "frame-ancestors", "trusted-types")),
    "require-trusted-types-for 'script'",  # with no policy to make one, the browser refuses to parse any text as HTML
]
_HEADERS = {
    "content-security-policy": "; ".join(_POLICY),
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}


def add_routes(app: FastAPI) -> None:
    files = {path.name: path for path in Path(__file__).with_name("static").iterdir() if path.suffix in _TYPES}
    page = files.pop("index.html")

    def send(path: Path) -> Response:
        return Response(path.read_bytes(), headers=_HEADERS, media_type=_TYPES[path.suffix])

    def asset(http: Request) -> Response:
        if path := files.get(http.path_params["name"]):
            return send(path)
        raise HTTPException(404)

    # Addresses are relative, here and in the page, so that it works under a proxy's path prefix.
    app.add_route("/console", lambda _: send(page))
    app.add_route("/", lambda _: Response(status_code=307, headers={"location": "console"}))
    app.add_route("/console/", lambda _: Response(status_code=308, headers={"location": "../console"}))
    app.add_route("/console/{name}", asset)
