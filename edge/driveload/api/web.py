"""The same requests over HTTP, and the page's files, guarded against other sites and other machines."""

import hmac
import re
import socket
import time
from http import HTTPStatus
from http.client import HTTPException, parse_headers
from io import BytesIO
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from driveload.api.connection import Connection
from driveload.api.protocol import MAX_LINE, Json, Page, RefusedError, encode

REQUEST_WITHIN_S = 5.0
PAGE_FOLDER = Path(__file__).with_name("page")
_REQUEST_LINE = re.compile(r"(?P<command>\S+) +(?P<target>\S+) +HTTP/1\.\d\s*")
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_ALWAYS = {
    "Connection": "close",
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Head:
    """A request's first line and its headers. Importing `http.server` for that line would take half a megabyte."""

    def __init__(self, head: bytes) -> None:
        first, _, rest = head.partition(b"\n")
        if not (line := _REQUEST_LINE.fullmatch(first.decode("latin-1"))):
            raise RefusedError("not a usable HTTP/1.1 request: its first line must be like GET / HTTP/1.1")
        self.command: str = line["command"]
        self.path: str = "/" + line["target"].partition("?")[0].lstrip("/")
        try:
            self.headers = parse_headers(BytesIO(rest))
        except HTTPException as error:
            raise RefusedError(f"not a usable HTTP/1.1 request: {error}") from None

    def only(self, name: str) -> str | None:
        values = self.headers.get_all(name, [])
        if len(values) > 1:
            raise RefusedError(f"the request has two {name} headers")
        return values[0].strip() if values else None


class Site:
    """The files are read once, so that serving never waits for the disk."""

    def __init__(self, page: Page) -> None:
        self._token = page.token
        own = socket.gethostname().lower()
        self._names = {"localhost", *page.names, *((own, f"{own}.local") if page.token else ())}
        self._files = {
            "/" if path.name == "index.html" else f"/{path.name}": (_TYPES[path.suffix], path.read_bytes())
            for path in PAGE_FOLDER.glob("*")
            if path.suffix in _TYPES
        }

    def check_host(self, head: Head) -> None:
        """Another site can point its own name at this machine, but cannot make its name ours, or a number."""
        try:
            name = urlsplit(f"//{head.only('Host') or ''}").hostname or ""
            known = name in self._names or ip_address(name).is_loopback or self._token is not None
        except ValueError:
            known = False
        if not known:
            raise RefusedError(
                "this host name is not the runtime's; use its IP address, or add the name to `names` under [page]",
                HTTPStatus.FORBIDDEN,
            )

    def file(self, head: Head) -> tuple[str, bytes]:
        found = self._files.get("/" if head.path == "/index.html" else head.path)
        if found is None or head.command not in ("GET", "HEAD"):
            raise RefusedError("nothing is here; GET / for the page, or POST a request to /api", HTTPStatus.NOT_FOUND)
        return found

    def body_length(self, head: Head) -> int:
        """Of a request to /api, once it is known to be allowed."""
        if head.only("Origin") not in (None, f"http://{head.only('Host')}"):
            raise RefusedError("requests from other sites are not taken", HTTPStatus.FORBIDDEN)
        if head.command != "POST":
            raise RefusedError("/api takes POST, with a request as the body", HTTPStatus.METHOD_NOT_ALLOWED)
        scheme, _, token = (head.only("Authorization") or "").partition(" ")
        if self._token and not (
            scheme.lower() == "bearer" and hmac.compare_digest(token.strip().encode(), self._token.encode())
        ):
            raise RefusedError(
                "the token is missing or wrong; send Authorization: Bearer TOKEN", HTTPStatus.UNAUTHORIZED
            )
        # A browser sends this type to another site only after asking, and is never told yes.
        if head.headers.get_content_type() != "application/json":
            raise RefusedError("send Content-Type: application/json", HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
        length = head.only("Content-Length") or ""
        if not length.isdecimal() or "Transfer-Encoding" in head.headers:
            raise RefusedError("send the body whole, with a Content-Length", HTTPStatus.LENGTH_REQUIRED)
        if float(length) > MAX_LINE:
            raise RefusedError(f"a request may have {MAX_LINE} bytes at most", HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        return int(float(length))


class WebConnection(Connection):
    """One request, and a response that lasts until the connection closes."""

    def __init__(self, sock: socket.socket, site: Site) -> None:
        super().__init__(sock, sock.getpeername()[0])
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._site = site
        self._ask_by = time.monotonic() + REQUEST_WITHIN_S
        self._length: int | None = None
        self._answered = False

    def next_request(self) -> bytes | None:
        if self._answered:
            self.inbox.clear()
        elif self._length is None:
            self._read_head()
        if self._answered or self._length is None or len(self.inbox) < self._length:
            return None
        return bytes(self.inbox[: self._length])

    def is_done(self) -> bool:
        if not self._answered and time.monotonic() > self._ask_by:
            raise RefusedError(f"a request must arrive within {REQUEST_WITHIN_S:g} s", HTTPStatus.REQUEST_TIMEOUT)
        return self.ended or (self._answered and not self.listening)

    def reply(self, fields: Json, status: HTTPStatus = HTTPStatus.OK) -> None:
        headers = {"Content-Type": "application/x-ndjson"}
        if status == HTTPStatus.UNAUTHORIZED:
            headers["WWW-Authenticate"] = "Bearer"
        elif status == HTTPStatus.METHOD_NOT_ALLOWED:
            headers["Allow"] = "POST"
        self._respond(status, headers, encode(fields))

    def _read_head(self) -> None:
        end = self.inbox.find(b"\r\n\r\n", 0, MAX_LINE)
        if end < 0:
            if len(self.inbox) >= MAX_LINE:
                raise RefusedError(
                    f"the headers may have {MAX_LINE} bytes at most", HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE
                )
            return
        head = Head(bytes(self.inbox[: end + 4]))
        del self.inbox[: end + 4]
        self._site.check_host(head)
        if head.path == "/api":
            self._length = self._site.body_length(head)
            if (head.only("Expect") or "").lower() == "100-continue":
                self.send(b"HTTP/1.1 100 Continue\r\n\r\n")
        else:
            kind, content = self._site.file(head)
            headers = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(content))}
            self._respond(HTTPStatus.OK, headers, content if head.command == "GET" else b"")

    def _respond(self, status: HTTPStatus, headers: dict[str, str], body: bytes) -> None:
        lines = "".join(f"{name}: {value}\r\n" for name, value in (headers | _ALWAYS).items())
        head = "" if self._answered else f"HTTP/1.1 {status.value} {status.phrase}\r\n{lines}\r\n"
        self._answered = True
        self.send(head.encode() + body)
