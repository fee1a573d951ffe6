"""Decides whether a request may come in, before any of its body is read."""

import json
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.security import HTTPBearer
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hil.api.door import Door
from hil.api.tokens import Holder, Role
from hil.errors import Failure

LARGEST_REQUEST = 65_536
ANYONE = Holder("", "viewer")
_HEADERS = {
    # Plots set their own styles.
    "content-security-policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


class Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False, separators=(",", ":")).encode()


@dataclass(frozen=True)
class Rule:
    role: Role | None
    """None for the console's own files, which say nothing of the rig."""
    largest: int = LARGEST_REQUEST


class Routes(APIRouter):
    """Some routes, and the least role that may use them."""

    def __init__(self, role: Role | None, largest: int = LARGEST_REQUEST) -> None:
        # The dependency only puts the token in the API's description. `Gate` checks it.
        super().__init__(tags=[role or "open"], dependencies=[Depends(HTTPBearer(auto_error=False))] if role else [])
        self.rule = Rule(role, largest)


async def _holder(request: Request) -> Holder:
    return request.state.holder


Who = Annotated[Holder, Depends(_holder)]


class Gate:
    def __init__(self, app: ASGIApp, door: Door, routers: list[Routes]) -> None:
        self._app, self._door = app, door
        self._rules = [(route, router.rule) for router in routers for route in router.routes]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            refusal = self._refusal(Request(scope))
        except Failure as failure:
            refusal = 401, str(failure)
        if refusal:
            headers = {"www-authenticate": "Bearer"} if refusal[0] == 401 else {}
            await Json({"errors": [refusal[1]]}, refusal[0], headers)(scope, receive, send_guarded)
        else:
            await self._app(scope, receive, send_guarded)

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        headers, has_tls, rule = request.headers, bool(self._door.entrance.certificate), self._rule(request)
        host = headers.get("host", "")
        name = (host if host.endswith("]") else host.rpartition(":")[0] or host).strip("[]")
        # A page from another site can reach loopback under a name of its own. With TLS, it would need a token.
        if not has_tls and name not in ("localhost", request.scope["server"][0]):
            return 400, "the Host header is not this service's"
        if headers.get("origin") not in (None, f"{request.scope['scheme']}://{host}"):
            return 403, "a page from another site may not use this service"
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > rule.largest:
            return 413, f"a request needs a length of at most {rule.largest} bytes"
        if rule.role is None:
            return None
        if "authorization" not in headers and (has_tls or rule.role != "viewer"):
            return 401, "this needs a token, in the header Authorization: Bearer TOKEN"
        if not (holder := holder_of(request, self._door)):
            return 401, "the token is wrong, or has been removed"
        request.state.holder = holder
        if not holder.may(rule.role):
            return 403, f"this needs the role {rule.role}, and {holder.name} has the role {holder.role}"
        return None

    def _rule(self, request: Request) -> Rule:
        found = (rule for route, rule in self._rules if route.matches(request.scope)[0].name == "FULL")
        return next(found, Rule("viewer"))


def holder_of(request: Request, door: Door) -> Holder | None:
    if "authorization" not in request.headers:
        return ANYONE
    scheme, _, token = request.headers["authorization"].partition(" ")
    return door.tokens.holder(token.strip()) if scheme.lower() == "bearer" else None
