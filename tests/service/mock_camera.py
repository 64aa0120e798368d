"""An RTSP camera on loopback with the faults that real ones have. Its microphone sends G.711."""

import hashlib
import itertools
import re
import socket
import socketserver
import struct
import threading
import time
from contextlib import suppress

VIDEO = "m=video 0 RTP/AVP 26\r\na=control:video\r\n"
MICROPHONE = "m=audio 0 RTP/AVP 8\r\na=control:microphone\r\n"
TALK_BACK = "m=audio 0 RTP/AVP 0\r\na=sendonly\r\na=control:speaker\r\n"
NO_ANSWER = "no answer"
PACKET_SECONDS = 0.02
# The header of RFC 2435 for one whole frame of 8 by 8 pixels, and a few bytes of picture.
JPEG = bytes([0, 0, 0, 0, 1, 50, 1, 1]) + bytes(16)


class MockCamera(socketserver.ThreadingTCPServer):
    """`refusal` is its answer to a SETUP of the speaker. `sessions` lists the tracks of each PLAY.

    `audio_seconds` says by a session's tracks for how long the microphone sends. After that the camera hangs up if
    `hangs_up`, and otherwise goes on with the video alone.
    """

    daemon_threads = True

    def __init__(self, *tracks, refusal=None, audio_seconds=lambda _: 1e6, hangs_up=False, password=None, tls=None):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.description = "v=0\r\no=- 1 1 IN IP4 127.0.0.1\r\ns=camera\r\nt=0 0\r\n" + "".join(tracks)
        self.refusal, self.audio_seconds, self.hangs_up, self.password = refusal, audio_seconds, hangs_up, password
        self.sessions = []
        self.url = f"rtsp{'s' * bool(tls)}://{f'user:{password}@' * bool(password)}127.0.0.1:{self.server_address[1]}/1"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()


class _Connection(socketserver.StreamRequestHandler):
    def handle(self):
        self.channels = {}
        with suppress(OSError, struct.error):
            while first := self.rfile.read(1):
                if first == b"$":
                    self.rfile.read(struct.unpack(">xH", self.rfile.read(3))[0])
                    continue
                request = b"".join([first, *iter(lambda: self.rfile.readline() or b"\r\n", b"\r\n")]).decode()
                self.answer(request, *request.split()[:2])

    def is_logged_in(self, request, method):
        def md5(*parts):
            return hashlib.md5(":".join(parts).encode()).hexdigest()

        given = dict(re.findall(r'(\w+)="([^"]*)"', request))
        secret = md5("user", "camera", self.server.password)
        return given.get("response") == md5(secret, "1", md5(method, given.get("uri", "")))

    def answer(self, request, method, url):
        camera, status, headers, body = self.server, "200 OK", [re.search(r"CSeq: \d+", request)[0]], ""
        track = url.rpartition("/")[2]
        if camera.password and not self.is_logged_in(request, method):
            status = "401 Unauthorized"
            headers.append('WWW-Authenticate: Digest realm="camera", nonce="1"')
        elif method == "DESCRIBE":
            body = camera.description
            headers += [f"Content-Base: {url}/", "Content-Type: application/sdp", f"content-length: {len(body)}"]
        elif method == "SETUP" and track == "speaker" and camera.refusal:
            status = camera.refusal
        elif method == "SETUP":
            self.channels[track] = int(re.search(r"interleaved=(\d+)", request)[1])
            headers += [re.search(r"Transport: .*(?=\r)", request)[0], "Session: 1"]
        if status == NO_ANSWER:
            return
        self.request.sendall("\r\n".join([f"RTSP/1.0 {status}", *headers, "", body]).encode())
        if method == "PLAY" and status == "200 OK":
            camera.sessions.append(set(self.channels))
            threading.Thread(target=self.play, daemon=True).start()

    def send(self, track, kind, number, stamp, payload):
        if track in self.channels:
            packet = struct.pack(">BBHII", 0x80, kind, number % 2**16, stamp, 1) + payload
            self.request.sendall(struct.pack(">cBH", b"$", self.channels[track], len(packet)) + packet)

    def play(self):
        began, seconds = time.monotonic(), self.server.audio_seconds(set(self.channels))
        with suppress(OSError):
            for number in itertools.count():
                self.send("video", 0x80 | 26, number, 1800 * number, JPEG)
                if number * PACKET_SECONDS < seconds:
                    self.send("microphone", 8, number, 160 * number, bytes(range(160)))
                elif self.server.hangs_up:
                    self.request.shutdown(socket.SHUT_RDWR)
                time.sleep(max(0, began + (number + 1) * PACKET_SECONDS - time.monotonic()))
