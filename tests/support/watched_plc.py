"""A Modbus TCP PLC that shares no code with the product, keeps every write, and can misbehave."""

import contextlib
import socket
import socketserver
import struct
import threading
import time
from collections import defaultdict
from typing import NamedTuple

from tests.support.command import until

TEMP, HEAT, HEARTBEAT = 0, 0, 99


class Write(NamedTuple):
    time: float
    address: int
    value: int


class WatchedPlc:
    """It has no watchdog of its own, so whatever makes it safe has come over the wire."""

    def __init__(self, temp=1000, heat=0):
        self.inputs, self.holding = defaultdict(int, {TEMP: temp}), defaultdict(int, {HEAT: heat})
        self.writes, self.requests = [], []
        self.connections = 0
        self.silent = self.cut = False
        self.before = lambda pdu: None
        """Called with each request. It may return the reply's PDU itself."""
        self.tamper = lambda frame: frame
        self._sockets = set()
        plc = self

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                with contextlib.suppress(OSError):
                    plc._serve(self.request)

        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_address[1]
        self.url = f"modbus-tcp://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,)).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self.cut_link()
        self._server.server_close()

    def cut_link(self):
        self.cut = True
        self.drop_connections()

    def drop_connections(self):
        for connection in list(self._sockets):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def reboot(self):
        self.cut_link()
        self.holding.clear()
        self.cut = False

    def written(self, address, since=0):
        """The values written to an address, from the `since`th write of all."""
        return [write.value for write in self.writes[since:] if write.address == address]

    def take_writes(self):
        """The address and the value of each write since the last call."""
        taken, self.writes = self.writes, []
        return [write[1:] for write in taken]

    def sees_requests(self, count):
        target = len(self.requests) + count
        until(lambda: len(self.requests) >= target, f"{count} more requests")

    def _serve(self, connection):
        self.connections += 1
        self._sockets.add(connection)
        while not self.cut and len(head := connection.recv(7, socket.MSG_WAITALL)) == 7:
            pdu = connection.recv(int.from_bytes(head[4:6]) - 1, socket.MSG_WAITALL)
            self.requests.append(pdu)
            if pdu and not self.silent:
                reply = self.before(pdu) or self._answer(pdu)
                connection.sendall(self.tamper(head[:4] + (len(reply) + 1).to_bytes(2) + head[6:] + reply))
        self._sockets.discard(connection)

    def _answer(self, pdu):
        function, address, count = struct.unpack_from(">BHH", pdu)
        if function in (3, 4):
            table = self.holding if function == 3 else self.inputs
            return struct.pack(f">BB{count}H", function, 2 * count, *(table[address + i] for i in range(count)))
        if function not in (6, 16):
            return bytes([function | 0x80, 1])
        for i, value in enumerate([count] if function == 6 else struct.unpack_from(f">{count}H", pdu, 6)):
            self.holding[address + i] = value
            self.writes.append(Write(time.monotonic(), address + i, value))
        return pdu[:5]
