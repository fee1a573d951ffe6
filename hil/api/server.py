"""Puts the routes together, and serves them. Each module of `hil.api.routes` has a function `routes(door)`."""

import socket
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from hil.api.access import Gate, Json
from hil.api.door import Door
from hil.discovery import modules_of
from hil.errors import Forbidden, Mistake, Stop

MOST_CONNECTIONS = 200


def application(door: Door) -> Gate:
    # The interactive pages are off because they load scripts from the internet.
    app = FastAPI(title="hil", version=version("hil"), docs_url=None, redoc_url=None, default_response_class=Json)

    @app.exception_handler(Stop)
    async def refused(_: Request, stop: Stop) -> Json:
        return Json(
            {"errors": stop.messages}, 422 if isinstance(stop, Mistake) else 403 if isinstance(stop, Forbidden) else 409
        )

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Json:
        places = [(".".join(map(str, item["loc"][1:])) or "the request", item["msg"]) for item in error.errors()]
        return Json({"errors": [f"{key}: {text.removeprefix('Value error, ')}" for key, text in places]}, 422)

    @app.exception_handler(HTTPException)
    async def misdirected(_: Request, error: HTTPException) -> Json:
        return Json({"errors": [error.detail]}, error.status_code, error.headers)

    routers = [router for module in modules_of("hil.api.routes") for router in module.routes(door)]
    for router in routers:
        app.include_router(router)
    return Gate(app, door, routers)


def serve(door: Door, listener: socket.socket) -> None:
    class Server(uvicorn.Server):
        async def on_tick(self, counter: int) -> bool:
            return await super().on_tick(counter) or door.closing.is_set()

    config = uvicorn.Config(
        application(door),
        log_config=None,
        log_level="critical",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        limit_concurrency=MOST_CONNECTIONS,
        ssl_certfile=door.entrance.certificate,
        ssl_keyfile=door.entrance.key,
    )
    Server(config).run([listener.dup()])
