"""The files of the live page and of its login."""

import base64
import hashlib
import re
from functools import cache
from pathlib import Path

from websockets.http11 import Response

from streamsed.service.web.http import respond

FOLDER = Path(__file__).with_name("page")
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
CHALLENGE = {"WWW-Authenticate": 'Bearer realm="streamsed"'}


@cache
def _files() -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in FOLDER.iterdir() if path.suffix in TYPES}


def _policy(body: bytes) -> str:
    """Nothing runs or loads but our own files and, since the login may fetch none, the code inside it."""
    inline = re.findall(rb"<(?:script|style)>(.*?)</", body.replace(b"\r\n", b"\n"), re.DOTALL)
    hashes = "".join(f" 'sha256-{base64.b64encode(hashlib.sha256(code).digest()).decode()}'" for code in inline)
    return f"default-src 'self'{hashes}; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"


def page_file(name: str, status: int = 200) -> Response | None:
    if (body := _files().get(name)) is None:
        return None
    headers = {"Content-Security-Policy": _policy(body), **(CHALLENGE if status == 401 else {})}
    return respond(status, body, f"{TYPES[Path(name).suffix]}; charset=utf-8", headers)
