"""What a run shows: a live status in a terminal, and plain log lines elsewhere.

One thread does all the printing, so a full pipe or a paused terminal holds up nothing else.
"""

import contextlib
import queue
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, Self

from hil.cli.status_lines import details, headline, reading
from hil.records.record import Event
from hil.text import printable

REFRESH = 0.25
READINGS_EVERY = {"lock-step": 2.0}
READINGS_OTHERWISE = 60.0
MOST_READINGS = 8
MOST_WAITING = 10_000
"""Events, while the log's disk or reader stands still. Any more are only in the record."""
_STYLES = {"tripped": "bold white on red", "armed": "bold green", "monitoring": "bold"}


class Terminal:
    def __init__(self, as_json: bool) -> None:
        self._stream = sys.stderr if as_json else sys.stdout
        self._events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        self._status: Callable[[], dict[str, Any]] | None = None
        self._thread = threading.Thread(target=self._run, name="display")

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._events.put(None)
        self._thread.join()

    def follow(self, status: Callable[[], dict[str, Any]]) -> None:
        self._status = status

    def show(self, event: Event) -> None:
        if self._events.qsize() < MOST_WAITING:
            self._events.put(event)

    def _run(self) -> None:
        # Whoever was reading may go away, and the rig runs on.
        with contextlib.suppress(OSError, SystemExit):
            return self._live() if self._stream.isatty() else self._plain()
        return self._follow(lambda _: None, lambda _: None, READINGS_OTHERWISE)

    def _follow(
        self, on_event: Callable[[str], None], on_status: Callable[[dict[str, Any]], None], every: float
    ) -> None:
        due = time.monotonic() + every
        while True:
            with contextlib.suppress(queue.Empty):
                if (event := self._events.get(timeout=REFRESH)) is None:
                    self._events.put(None)
                    return
                on_event(_line(event))
            if self._status and time.monotonic() >= due:
                due = time.monotonic() + every
                on_status(self._status())

    def _plain(self) -> None:
        last = time.monotonic()

        def write(line: str) -> None:
            # A log's disk that is full may have room again later.
            with contextlib.suppress(OSError):
                print(line, file=self._stream, flush=True)

        def readings(status: dict[str, Any]) -> None:
            nonlocal last
            if status["scans"] and time.monotonic() - last >= READINGS_EVERY.get(status["mode"], READINGS_OTHERWISE):
                last, signals = time.monotonic(), list(status["signals"].items())[:MOST_READINGS]
                text = ", ".join(f"{name} {reading(s)}" for name, s in signals if not name.startswith("plant."))
                write(_line(Event(status["time"], time.time(), status["state"], text)))

        self._follow(write, readings, min(READINGS_EVERY.values()))

    def _live(self) -> None:
        from rich.console import Console, Group
        from rich.live import Live
        from rich.text import Text

        console = Console(file=self._stream)
        with Live(
            console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        ) as live:

            def draw(status: dict[str, Any]) -> None:
                lines = details(status, most=max(console.height - 12, 4))
                body = [Text(line, "yellow" if line.startswith("  ALARM") else "") for line in lines]
                live.update(Group(Text(), Text(headline(status), _STYLES[status["state"]]), *body), refresh=True)

            self._follow(lambda line: console.print(Text(line)), draw, REFRESH)


def _line(event: Event) -> str:
    text = printable(event.text)
    text += f" (by {event.who})" if event.who else ""
    return (
        f"{time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(event.wall))} {event.time:9.3f} s  {event.kind:<7} {text}"
    )
