"""URLs that hold secrets: cameras keep them in the login, the path and the query alike."""

import ipaddress
import re
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import quote, urlsplit

from streamsed.errors import SettingsError

HOW_TO_WRITE_A_PASSWORD = (
    "in a URL, write % as %25, / as %2F and ? as %3F, "
    "or give `username` and `password` as they are in the settings file"
)
_QUERY = re.compile(r"[?&][\w.%\[\]-]+=")  # some cameras put one in the path, with no question mark


def is_url(text: str) -> bool:
    return "://" in text


def is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


@dataclass(frozen=True)
class SecretUrl:
    """As text it is only ever its scheme, host and port."""

    scheme: str
    host: str
    port: int | None
    login: str = field(repr=False)  # percent-encoded
    path: str = field(repr=False)  # with the query

    @classmethod
    def parse(cls, text: str, schemes: tuple[str, ...], username: str | None, password: str | None) -> Self:
        scheme, _, rest = text.strip().partition("://")
        if scheme.lower() not in schemes:
            raise SettingsError(f"the URL must begin with one of {', '.join(f'{known}://' for known in schemes)}")
        # Unlike urlsplit, this lets a password hold a bare # or @, since that is how people type them.
        login = re.split(rf"/|(?=\?){_QUERY.pattern}", rest)[0].rpartition("@")[0]
        rest = rest.removeprefix(f"{login}@")
        address = re.split("[/?#]", rest)[0]
        path = rest.removeprefix(address)
        try:
            parts = urlsplit(f"//{address}")
            host, port = parts.hostname or "", parts.port
        except ValueError:
            host, port = "", None
        # With a / or ? in the password, what looks like the host is a piece of the login.
        has_later_login = "@" in _QUERY.split(path)[0] and ":" in login + address and not is_ip_address(host)
        if not re.fullmatch(r"[\w.:%-]+", host) or "?" in login or has_later_login:
            raise SettingsError(f"the URL's host and port cannot be made out; {HOW_TO_WRITE_A_PASSWORD}")
        login = quote(re.sub("%(?![0-9a-fA-F]{2})", "%25", login), safe="%:")
        if username is not None or password is not None:
            given_user, _, given_password = login.partition(":")
            user = given_user if username is None else quote(username, safe="")
            login = f"{user}:{given_password if password is None else quote(password, safe='')}"
        return cls(scheme.lower(), host, port, login, path)

    def __str__(self) -> str:
        return f"{self.scheme}://{self._address}"

    def revealed(self) -> str:
        """The whole URL, to connect with and for nothing else."""
        return f"{self.scheme}://{self.login}{'@' if self.login else ''}{self._address}{self.path}"

    @property
    def _address(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port is None else f"{host}:{self.port}"
