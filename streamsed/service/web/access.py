"""Who may listen in: the token, and the hosts and origins that a browser may come from."""

import hashlib
import hmac
import ipaddress
import logging
import os
import re
import time
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from multidict import MultiMapping

from streamsed.audio.urls import is_ip_address
from streamsed.errors import SettingsError
from streamsed.service.settings import ServerSettings
from streamsed.service.web.logouts import Logouts

LOGIN_SECONDS = 30 * 86_400
DEFAULT_PORTS = {"http": 80, "https": 443}
_SET_A_TOKEN = "set STREAMSED_TOKEN or STREAMSED_TOKEN_FILE"
Headers = MultiMapping[str]
log = logging.getLogger(__name__)


class Visitor(NamedTuple):
    may_write: bool
    login: str | None = None  # None for one who sends a token, or needs none


def read_token(variable: str = "STREAMSED_TOKEN") -> str | None:
    token, file = os.environ.get(variable, "").strip(), os.environ.get(f"{variable}_FILE")
    if token and file:
        raise SettingsError(f"{variable} and {variable}_FILE are both set; unset one")
    if file:
        token = Path(file).read_text("utf-8-sig", errors="replace").strip()
    if (token or file) and not re.fullmatch("[ -~]+", token):
        raise SettingsError("the token must be one line of ASCII; `openssl rand -hex 24` makes a good one")
    return token or None


def _is_loopback(host: str) -> bool:
    return host == "localhost" or (is_ip_address(host) and ipaddress.ip_address(host).is_loopback)


def _site(url: str) -> tuple[str, str, int | None]:
    """Scheme, host and port; empty for what is no URL."""
    try:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname or "", parts.port or DEFAULT_PORTS.get(parts.scheme)
    except ValueError:
        return "", "", None


def header(headers: Headers, name: str) -> str:
    return ", ".join(headers.getall(name, ()))


def _is_forwarded(headers: Headers) -> bool:
    """Whether a proxy says that it is passing the request on for another machine."""
    clients = ",".join([header(headers, "X-Forwarded-For"), header(headers, "X-Real-IP")]).split(",")
    clients += re.findall(r'(?i)\bfor="?\[?([^]";,]+)', header(headers, "Forwarded"))
    return any(client.strip() and not _is_loopback(client.strip()) for client in clients)


def _seal(token: bytes, login: str) -> str:
    return hmac.new(token, login.encode(), hashlib.sha256).hexdigest()


def _not_listed(kind: str, url: str) -> str:
    return f"refused a request for its {kind}; if it is yours, add {url[:200]!r} to server.public_urls"


@lru_cache(maxsize=64)
def _log_once(refusal: str) -> None:
    log.warning("%s", refusal)


class Access:
    def __init__(self, settings: ServerSettings, token: str | None, read_token: str | None = None) -> None:
        if read_token and token in (None, read_token):
            raise SettingsError(f"a read-only token needs another one for everything else; {_SET_A_TOKEN}")
        if not token and not _is_loopback(settings.host):
            raise SettingsError(
                f"serving on {settings.host or 'every address'} needs a token, as others could listen in; "
                f"{_SET_A_TOKEN}"
            )
        self._token = token.encode() if token else None
        self._tokens = {each.encode(): may_write for each, may_write in ((token, True), (read_token, False)) if each}
        self.logouts = Logouts()
        self._sites = {_site(url) for url in settings.public_urls}
        self._hosts = {"localhost", settings.host.lower(), *(host for _, host, _ in self._sites)}
        if not token and not all(_is_loopback(host) for _, host, _ in self._sites):
            raise SettingsError(
                f"server.public_urls needs a token, as whoever reaches the proxy could listen in; {_SET_A_TOKEN}"
            )
        # Browsers share cookies among the ports of a host, and two instances must not overwrite each other's.
        self._cookie_name = f"streamsed-{settings.port}"

    def foreign_site(self, headers: Headers, quietly: bool = False) -> str | None:
        """Why a request from, or addressed to, some other site is refused."""
        address, origin = header(headers, "Host"), header(headers, "Origin")
        host = _site(f"//{address}")[1]
        # Another site can point a name of its own at this machine, but not a bare address.
        if host not in self._hosts and not (is_ip_address(host) if self._token else _is_loopback(host)):
            refusal = _not_listed("host", f"{self._scheme(headers)}://{address}")
        elif origin and _site(origin) not in {*self._sites, _site(f"{origin.partition(':')[0]}://{address}")}:
            refusal = _not_listed("origin", origin)
        elif not self._token and _is_forwarded(headers):
            refusal = f"refused a request that a proxy passed on from another machine; {_SET_A_TOKEN}"
        else:
            return None
        if not quietly:
            _log_once(refusal)
        return refusal

    def identify(self, headers: Headers) -> Visitor | None:
        if not self._tokens:
            return Visitor(may_write=True)
        scheme, _, given = header(headers, "Authorization").partition(" ")
        # A login is the time at which it runs out, and what sets it apart from others of that second.
        pattern = rf"\b{self._cookie_name}=(([0-9]{{1,12}})(?:-[0-9a-f]{{16}})?)\.([0-9a-f]{{64}})"
        for token, may_write in self._tokens.items():
            if scheme.lower() == "bearer":
                if hmac.compare_digest(given.strip().encode(errors="replace"), token):
                    return Visitor(may_write)
                continue
            for login, until, seal in re.findall(pattern, header(headers, "Cookie")):
                is_live = int(until) > time.time() and self.logouts.allows(login)
                if is_live and hmac.compare_digest(seal, _seal(token, login)):
                    return Visitor(may_write, login)
        return None

    def login_cookie(self, headers: Headers, visitor: Visitor) -> str:
        """It is sealed with the token that it stands for. One who has a login keeps that one."""
        token = next((each for each, may_write in self._tokens.items() if may_write == visitor.may_write), b"")
        login = visitor.login or f"{int(time.time() + LOGIN_SECONDS)}-{self.logouts.new_name()}"
        return self._cookie(headers, f"{login}.{_seal(token, login)}", LOGIN_SECONDS)

    def ended_cookie(self, headers: Headers) -> str:
        return self._cookie(headers, "", 0)

    def log_out(self, login: str) -> None:
        self.logouts.add(login, int(login.partition("-")[0]))

    def _cookie(self, headers: Headers, value: str, seconds: int) -> str:
        """It has no Path: the browser takes the page's own, wherever a proxy has put that."""
        secure = "; Secure" if self._scheme(headers) == "https" else ""
        return f"{self._cookie_name}={value}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"

    @staticmethod
    def _scheme(headers: Headers) -> str:
        return "https" if header(headers, "X-Forwarded-Proto") == "https" else "http"
