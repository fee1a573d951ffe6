"""Messages between a run's processes: lines of JSON on a socket pair. Sending never blocks or drops."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import Any, cast

Message = dict[str, Any]


class Pipe(asyncio.Protocol):
    def __init__(self, receive: Callable[[Message], None]) -> None:
        self.receive, self._buffer = receive, bytearray()
        self.closed: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @classmethod
    async def on(cls, end: socket.socket, receive: Callable[[Message], None]) -> "Pipe":
        return (await asyncio.get_running_loop().create_unix_connection(lambda: cls(receive), sock=end))[1]

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        # A large rig's files come in many pieces, and only the newest is searched.
        self._buffer += data
        if b"\n" in data:
            *lines, self._buffer = self._buffer.split(b"\n")
            for line in lines:
                self.receive(json.loads(line))

    def connection_lost(self, error: Exception | None) -> None:
        if not self.closed.done():
            self.closed.set_result(None)

    def send(self, **message: Any) -> None:
        if not self._transport.is_closing():
            self._transport.write(line(**message))

    def close(self) -> None:
        """Close once all has been sent."""
        self._transport.close()


def line(**message: Any) -> bytes:
    return json.dumps(message).encode() + b"\n"


def spawn(module: str, orders: Message, share: Sequence[int] = ()) -> tuple["subprocess.Popen[bytes]", socket.socket]:
    """Start a child, and return it with our end of its pipe.

    It has a session of its own, so a terminal's signals reach only the supervisor, which ends things in order.
    """
    ours, theirs = socket.socketpair()
    with theirs, os.fdopen(os.memfd_create("hil-orders"), "wb") as file:
        file.write(line(**orders))
        file.flush()
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(file.fileno()), str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=sys.__stderr__,
            pass_fds=[file.fileno(), theirs.fileno(), *share],
            start_new_session=True,
            # Idle BLAS threads would only take memory and cores from the scan.
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
    return child, ours


def inherit() -> tuple[Message, socket.socket]:
    """In a child: its orders, and its end of the pipe."""
    file, end = map(int, sys.argv[1:3])
    return json.loads(os.pread(file, os.fstat(file).st_size, 0)), socket.socket(fileno=end)


def tell(end: socket.socket, **message: Any) -> None:
    """In a child, outside any event loop. If its parent has died, nobody needs its work, and it ends."""
    try:
        end.sendall(line(**message))
    except ConnectionError:
        os._exit(1)
