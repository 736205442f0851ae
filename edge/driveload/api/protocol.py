"""What the server and the client agree on: JSON lines, and their limits. docs/api.md describes both."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, TypeAlias

from driveload.core.errors import UserError
from driveload.core.messages import Message

Json: TypeAlias = dict[str, Any]

MAX_CLIENTS = 100  # on the socket, and as many again over HTTP
MAX_LINE = 16_384
MAX_DEPTH = 8
MAX_ID = 64
MAX_TEXT = 500
REQUESTS_PER_SECOND = 200
HELD_PER_CLIENT = 32
HELD_IN_ALL = 256

LATE_S = 0.5  # an older state or `deliver` is not passed on
LOST_S = 0.8  # a client whose latest state is this old has lost the runtime
PATIENCE_S = 2.0  # of the server, with a request that it cannot answer yet


class RefusedError(UserError):
    """The runtime will not do what was asked. `status` is what HTTP says for it."""

    def __init__(self, why: str, status: HTTPStatus = HTTPStatus.BAD_REQUEST) -> None:
        super().__init__(why)
        self.status = status


class NotYetError(RefusedError):
    """The answer needs another thread's work. The server asks again at each tick, and in the end refuses."""

    def __init__(self, why: str) -> None:
        super().__init__(why, HTTPStatus.CONFLICT)


def checked_message(number: int, priority: str, *others: Any) -> Message:
    """A client may write the priority in any letter case."""
    try:
        return Message(number, priority.lower(), *others)
    except ValueError as error:
        raise RefusedError(str(error)) from None


def encode(fields: Mapping[str, Any]) -> bytes:
    return json.dumps(fields).encode() + b"\n"


def parse_request(line: bytes) -> Json:
    too_deep = RefusedError(f"a request may be nested {MAX_DEPTH} deep at most")
    try:
        request = json.loads(line.decode("utf-8-sig"))
    except ValueError as error:
        raise RefusedError(f'not JSON ({error}); send one object a line, such as {{"request": "ask"}}') from None
    except RecursionError:
        raise too_deep from None
    if not isinstance(request, dict):
        raise RefusedError('a request is a JSON object, such as {"request": "ask"}')
    if line.count(b"[") + line.count(b"{") > MAX_DEPTH and _is_too_deep(request):
        raise too_deep
    label = request.get("id")
    if label is not None and (type(label) not in (str, int) or len(str(label)) > MAX_ID):
        raise RefusedError(f"'id' must be a whole number or text, of up to {MAX_ID} characters")
    return request


def _is_too_deep(request: Json) -> bool:
    level: list[Any] = [request]
    for _ in range(MAX_DEPTH):
        members = (member for outer in level for member in (outer.values() if isinstance(outer, dict) else outer))
        level = [member for member in members if isinstance(member, dict | list)]
    return bool(level)
