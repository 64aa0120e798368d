"""Passes one RTSP connection on through loopback, so that the camera's description can be read and changed.

FFmpeg sets up every audio track that is described, gives up if one is refused, and has no option to leave one out.
"""

import asyncio
import re
import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace

from streamsed.audio.urls import SecretUrl

DEFAULT_PORTS = {"rtsp": 554, "rtsps": 322}
MAX_BYTES = 2**16
_LENGTH = re.compile(rb"^content-length: *(\d{1,5})", re.IGNORECASE | re.MULTILINE)
_END_OF_HEAD = (b"\r\n", b"\n")

Edit = Callable[[bytes], bytes]


def start_relay(url: SecretUrl, edit: Edit, timeout_seconds: float, verify_tls: bool) -> SecretUrl:
    """The URL to open at once in place of `url`. The relay ends when either side hangs up."""
    listener = socket.create_server(("127.0.0.1", 0))
    listener.settimeout(timeout_seconds)
    local = replace(url, scheme="rtsp", host="127.0.0.1", port=listener.getsockname()[1])

    def serve() -> None:
        # To FFmpeg, any fault here is a connection that has closed.
        with suppress(OSError, EOFError, ValueError):
            with listener:
                client, _ = listener.accept()
            asyncio.run(_relay(client, url, edit, timeout_seconds, verify_tls))

    threading.Thread(target=serve, name="RTSP relay", daemon=True).start()
    return local


async def _relay(client: socket.socket, url: SecretUrl, edit: Edit, timeout_seconds: float, verify_tls: bool) -> None:
    tls = ssl.create_default_context() if url.scheme == "rtsps" else None
    if tls and not verify_tls:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    requests, to_client = await asyncio.open_connection(sock=client)
    with closing(to_client):
        # A camera that never answers is left to FFmpeg to time out on, which then knows the cause.
        connecting = asyncio.open_connection(url.host, url.port or DEFAULT_PORTS[url.scheme], ssl=tls)
        answers, to_camera = await asyncio.wait_for(connecting, 2 * timeout_seconds)
        copies = [asyncio.create_task(it) for it in (_copy(requests, to_camera), _copy(answers, to_client, edit))]
        await asyncio.wait(copies, return_when=asyncio.FIRST_COMPLETED)
        to_camera.transport.abort()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, edit: Edit | None = None) -> None:
    with suppress(OSError, EOFError, ValueError):
        while edit and not await _copy_answer(reader, writer, edit):
            await writer.drain()
        while data := await reader.read(MAX_BYTES):
            writer.write(data)
            await writer.drain()


async def _copy_answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, edit: Edit) -> bool:
    """Whether it held the description. No audio comes before that."""
    head = b""
    while (line := await reader.readuntil(b"\n")) not in _END_OF_HEAD:
        if len(head := head + line) > MAX_BYTES:
            raise ValueError("this is no RTSP")
    body = await reader.readexactly(int(length[1]) if (length := _LENGTH.search(head)) else 0)
    if is_description := body.lstrip().startswith(b"v="):
        body = edit(body)
        head = _LENGTH.sub(b"Content-Length: %d" % len(body), head)
    writer.write(head + line + body)
    return is_description
