"""The API's routes. Reading is open on loopback; every change needs the token."""

import secrets
import socket
import threading
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel

from hil.command import Command, commands
from hil.errors import Mistake, Stop

Answer = dict[str, Any]
LARGEST_REQUEST = 65_536


class Target(BaseModel, extra="forbid"):
    group: str | None = None


def application(
    status: Callable[[], Answer], command: Callable[[str, Answer], Awaitable[Answer]], token: str
) -> FastAPI:
    def authorised(given: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> None:
        if not secrets.compare_digest(given.credentials.encode(), token.encode()):
            raise HTTPException(401, "the token is wrong")

    # The interactive pages are off because they load scripts from the internet.
    app, changes = (
        FastAPI(title="hil", docs_url=None, redoc_url=None),
        APIRouter(dependencies=[Depends(authorised)]),
    )

    @app.middleware("http")
    async def screen(request: Request, onward: Callable[[Request], Awaitable[Any]]) -> Any:
        # A page from another site can reach loopback under a name of its own.
        if request.url.hostname not in ("localhost", request.scope["server"][0]):
            return JSONResponse({"errors": ["the Host header is not this service's"]}, 400)
        if "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > LARGEST_REQUEST:
            return JSONResponse({"errors": [f"a request needs a length of at most {LARGEST_REQUEST} bytes"]}, 413)
        return await onward(request)

    @app.exception_handler(Stop)
    async def refused(_: Request, stop: Stop) -> JSONResponse:
        return JSONResponse({"errors": stop.messages}, 422 if isinstance(stop, Mistake) else 409)

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> JSONResponse:
        return JSONResponse({"errors": [f"{item['loc'][-1]}: {item['msg']}" for item in error.errors()]}, 422)

    @app.get("/status")
    async def read_status() -> JSONResponse:
        """The state, every signal, the alarms, the links and the timing."""
        return JSONResponse(status())

    @changes.post("/arm")
    async def arm(target: Target) -> Answer:
        """Start writing. Refused, with the reasons, while anything stands in the way."""
        return await command("arm", target.model_dump()) | status()

    @changes.post("/disarm")
    async def disarm(target: Target) -> Answer:
        """Write the safe values, and return to monitoring once they are confirmed."""
        return await command("disarm", target.model_dump()) | status()

    @changes.post("/reset")
    async def reset(target: Target) -> Answer:
        """Clear a trip, which leads to monitoring."""
        return await command("reset", target.model_dump()) | status()

    def offer(kind: type[Command]) -> None:
        async def obey(_: kind, request: Request) -> Answer:  # type: ignore[valid-type]
            return await command(kind.verb, await request.json())

        kind.model_rebuild()
        changes.post(f"/{kind.verb}", name=kind.verb, description=kind.__doc__)(obey)

    for kind in commands().values():
        offer(kind)

    app.include_router(changes)
    return app


def serve(app: FastAPI, listener: socket.socket, closing: threading.Event) -> None:
    class Server(uvicorn.Server):
        async def on_tick(self, counter: int) -> bool:
            return await super().on_tick(counter) or closing.is_set()

    config = uvicorn.Config(app, log_config=None, log_level="critical", lifespan="off", ws="none", proxy_headers=False)
    Server(config).run([listener.dup()])
