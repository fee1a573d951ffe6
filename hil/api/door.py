"""Opens a run's API: its socket, its token, its notice in the data folder, and the thread that serves it."""

import asyncio
import contextlib
import ipaddress
import secrets
import select
import socket
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from drivers.endpoint import Endpoint
from hil import folders
from hil.errors import Failure, Mistake
from hil.files import replacing
from hil.runtime.status import Status
from hil.runtime.supervisor import Supervisor


@contextlib.contextmanager
def open_door(folder: Path, listen: Endpoint | None, status: Status, supervisor: Supervisor) -> Iterator[str]:
    """Yields the URL at once. Requests wait in the socket's queue while the web framework loads."""
    with _bound(listen or Endpoint("127.0.0.1", 0)) as listener:
        url = f"http://{Endpoint(*listener.getsockname()[:2])}"
        token, closing = _token(folder), threading.Event()

        async def command(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
            work = asyncio.run_coroutine_threadsafe(supervisor.command(name, arguments, "owner"), supervisor.loop)
            return await asyncio.wrap_future(work)

        def serve() -> None:
            # Until the first scan, loading the framework would only slow the scan's own start.
            while not (status.brief()["scans"] or select.select([listener], [], [], 0.1)[0]):
                if closing.is_set():
                    return
            from hil.api import routes

            routes.serve(routes.application(status.full, command, token), listener, closing)

        thread = threading.Thread(target=serve, name="api", daemon=True)
        with folders.notice(folder, status.run, {"url": url, "mode": status.mode}):
            thread.start()
            try:
                yield url
            finally:
                closing.set()
                thread.join(2)


def _bound(listen: Endpoint) -> socket.socket:
    try:
        address = ipaddress.ip_address("127.0.0.1" if listen.host == "localhost" else listen.host)
    except ValueError:
        address = None
    if address is None or not address.is_loopback:
        raise Mistake(f"--listen {listen}: the API has no TLS, so it listens on loopback only. Write 127.0.0.1:PORT.")
    try:
        family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
        return socket.create_server((str(address), listen.port), family=family)
    except OSError:
        raise Failure(f"--listen {listen}: the port is in use or not allowed. Port 0 picks a free one.") from None


def _token(folder: Path) -> str:
    path = folder / folders.TOKEN
    folder.mkdir(parents=True, exist_ok=True)
    if not (path.exists() and path.read_text().strip()):
        with replacing(path, 0o600) as file:
            file.write(secrets.token_urlsafe(32))
    return path.read_text().strip()
