"""The files of the page, and the rules for what a browser may run in them."""

import base64
import hashlib
import re
from pathlib import Path

from aiohttp import web

FOLDER = Path(__file__).with_name("page")
CHALLENGE = {"WWW-Authenticate": 'Bearer realm="streamsed"'}
_POLICY = "default-src 'self'{}; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
PAGE_POLICY = _POLICY.format("")


def login_page() -> web.Response:
    """Before a login it may fetch nothing, so the code inside it is allowed by its hashes."""
    text = (FOLDER / "login.html").read_text("utf-8")
    inline = (code.encode() for code in re.findall(r"<(?:script|style)>(.*?)</", text, re.DOTALL))
    hashes = "".join(f" 'sha256-{base64.b64encode(hashlib.sha256(code).digest()).decode()}'" for code in inline)
    headers = {"Content-Security-Policy": _POLICY.format(hashes), **CHALLENGE}
    return web.Response(status=401, text=text, content_type="text/html", headers=headers)


def page_routes() -> list[web.RouteDef]:
    async def send(request: web.Request) -> web.FileResponse:
        return web.FileResponse(FOLDER / (request.path[1:] or "index.html"))

    return [web.get(f"/{name}", send) for name in ("", *(path.name for path in FOLDER.iterdir()))]
