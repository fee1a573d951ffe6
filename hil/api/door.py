"""Opens a run's API: its socket, its first token, its notice in the data folder, and the thread that serves it."""

import asyncio
import contextlib
import ipaddress
import select
import socket
import ssl
import threading
from collections.abc import Coroutine, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from drivers.endpoint import Endpoint, parse_endpoint
from hil import folders
from hil.api.tokens import Tokens
from hil.errors import Failure, Mistake
from hil.runtime.applying import Applying
from hil.runtime.status import Status
from hil.runtime.supervisor import Supervisor

Result = TypeVar("Result")


@dataclass(frozen=True)
class Entrance:
    """Where the API listens, and with what certificate."""

    listen: Endpoint | None = None
    certificate: Path | None = None
    key: Path | None = None
    """By default the key is in the certificate's file."""

    def check(self) -> None:
        if self.key and not self.certificate:
            raise Mistake("--tls-key needs --tls-cert.")
        if self.listen and not self.certificate and not self._address().is_loopback:
            raise Mistake(
                f"--listen {self.listen}: without TLS it listens on loopback only. "
                "Give --tls-cert and --tls-key, or write 127.0.0.1:PORT."
            )
        if self.certificate:
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate, self.key, lambda: "")
            except OSError as error:
                raise Mistake(
                    f"--tls-cert {self.certificate}: {error.strerror}. "
                    "It needs a certificate and its own key, in PEM and with no password."
                ) from None

    def at(self, url: str) -> "Entrance":
        """The same, at the port that it was given."""
        return replace(self, listen=Endpoint(str(self._address()), parse_endpoint(url).port))

    def bound(self) -> socket.socket:
        address = self._address()
        try:
            family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
            return socket.create_server((str(address), self.listen.port if self.listen else 0), family=family)
        except OSError:
            raise Failure(
                f"--listen {self.listen}: the port is in use or not allowed. Port 0 picks a free one."
            ) from None

    def _address(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
        host = self.listen.host if self.listen else "localhost"
        try:
            return ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
        except ValueError:
            raise Mistake(
                f"--listen {self.listen}: write an address, such as 127.0.0.1:PORT, and not a name."
            ) from None


@dataclass(frozen=True)
class Door:
    """What the routes work with. They run on a thread of the supervisor's process, and must not keep it busy."""

    folder: Path
    entrance: Entrance
    tokens: Tokens
    status: Status
    supervisor: Supervisor
    applying: Applying
    closing: threading.Event

    async def inside(self, work: Coroutine[Any, Any, Result]) -> Result:
        """Run something on the supervisor's event loop."""
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self.supervisor.loop))


@contextlib.contextmanager
def open_door(
    folder: Path, entrance: Entrance, status: Status, supervisor: Supervisor, applying: Applying
) -> Iterator[str]:
    """Yields the URL at once. Requests wait in the socket's queue while the web framework loads."""
    entrance.check()
    with entrance.bound() as listener:
        host, port = listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        url = f"{'https' if entrance.certificate else 'http'}://{Endpoint(host, port)}"
        door = Door(folder, entrance, Tokens(folder), status, supervisor, applying, threading.Event())
        door.tokens.make_first()

        def serve() -> None:
            # Until the first scan, loading the framework would only slow the scan's own start.
            while not (status.brief()["scans"] or select.select([listener], [], [], 0.1)[0]):
                if door.closing.is_set():
                    return
            from hil.api.server import serve

            serve(door, listener)

        facts = {"url": url, "mode": status.mode}
        if entrance.certificate:
            chain, end = entrance.certificate.read_text(errors="replace"), "-----END CERTIFICATE-----"
            start = chain.index("-----BEGIN CERTIFICATE-----")
            facts["certificate"] = chain[start : chain.index(end, start)] + end
        thread = threading.Thread(target=serve, name="api", daemon=True)
        with folders.notice(folder, status.run, facts):
            thread.start()
            try:
                yield url
            finally:
                door.closing.set()
                thread.join(2)
