"""Tells systemd that the rig has started, and that its supervisor lives. Elsewhere it does nothing."""

import contextlib
import math
import os
import socket
import time

from hil.panel import overall
from hil.runtime.status import Status

QUIETEST = 10.0


class Notifier:
    def __init__(self, status: Status) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._status, self._address = status, address.replace("@", "\0", 1) if address.startswith("@") else address
        self._every = min(float(os.environ.get("WATCHDOG_USEC", "inf")) / 4e6, QUIETEST)
        self._due, self._told = -math.inf, ""

    def beat(self) -> None:
        """Call it from the loop that watches the scan. It is ready once that has scanned."""
        if not self._address or not (self._told or self._status.brief()["scans"]):
            return
        groups = self._status.state["groups"].values()
        trip = next((f": {group['trip']}" for group in groups if group["trip"]), "")
        text = " ".join((overall([group["state"] for group in groups]) + trip).split())[:300]
        if text != self._told or time.monotonic() >= self._due:
            self._send("READY=1\n" * (not self._told) + f"WATCHDOG=1\nSTATUS={text}")
            self._due, self._told = time.monotonic() + self._every, text

    def stopping(self) -> None:
        if self._address:
            self._send("STOPPING=1")

    def _send(self, message: str) -> None:
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(message.encode(errors="replace"), socket.MSG_DONTWAIT, self._address)
