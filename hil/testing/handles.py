"""What the pytest fixtures hand to a test. A duration is text, such as "10 min", or a number of seconds."""

import contextlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from hil.errors import Failure, Mistake, Stop
from hil.testing.host import Host, Hosts

Duration = str | float


class Event(NamedTuple):
    time: float
    kind: str
    text: str


class _Handle:
    def __init__(self, hosts: Hosts, path: Path, **orders: Any) -> None:
        __tracebackhide__ = True
        if not isinstance(overrides := orders["overrides"], Mapping):
            raise Mistake(f'{overrides!r} is not a dict of keys to override. Write one like {{"blocks.loop.kp": 3}}.')
        self._hosts, self._name = hosts, path.name
        self._host: Host | None = hosts.take()
        try:
            self.urls: dict[str, str] = self._host.ask("open", path=path, **orders)
            """Where each device's virtual PLC is."""
        except Stop:
            hosts.give_back(self._host)
            raise

    def __getitem__(self, name: str) -> float:
        """A signal's value now, which is NaN while it is bad. The plant's true values are "plant.NAME"."""
        __tracebackhide__ = True
        return self._ask("read", name=name)

    @property
    def time(self) -> float:
        """The plant's time, in seconds."""
        return self["time"]

    @property
    def events(self) -> list[Event]:
        return [Event(*event) for event in self._ask("diary")]

    def run(self, duration: Duration) -> None:
        """Let some of the plant's time pass."""
        __tracebackhide__ = True
        self._ask("advance", scans=self._ask("scans_in", duration=duration))

    def step(self, scans: int = 1) -> None:
        __tracebackhide__ = True
        self._ask("advance", scans=scans)

    def until(self, condition: Callable[[], object], within: Duration) -> float:
        """Step until a condition is true, and return the seconds that it took. Fails the test if it never is."""
        __tracebackhide__ = True
        _check_callable(condition)
        start, left = self.time, self._ask("scans_in", duration=within)
        while not condition():
            if (left := left - 1) < 0:
                raise AssertionError(f"the condition was not true within {_spelled(within)}")
            self.step()
        return round(self.time - start, 9)

    def holds(self, condition: Callable[[], object], lasting: Duration) -> None:
        """Step through some time, and fail the test on the first scan after which a condition is not true."""
        __tracebackhide__ = True
        _check_callable(condition)
        for _ in range(self._ask("scans_in", duration=lasting)):
            self.step()
            if not condition():
                raise AssertionError(f"the condition was not true at {self.time:g} s")

    def plant(self, signals: Mapping[str, float] | None = None, /, **more: float) -> None:
        """Move signals of the plant, as a scenario's `plant` does."""
        __tracebackhide__ = True
        self._ask("take", plant={**(signals or {}), **more})

    def fault(self, kind: str, lasts: Duration | None = None, **keys: Any) -> None:
        """Break something, with the keys of a scenario's `fault`. `lasts` stands for `for`."""
        __tracebackhide__ = True
        times = {"for": lasts, "by": keys.pop("by", None)}
        self._ask("take", fault={"kind": kind} | keys | {k: _spelled(t) for k, t in times.items() if t is not None})

    def repair(self, name: str) -> None:
        """End the faults of a device or a tag."""
        __tracebackhide__ = True
        self._ask("take", repair=name)

    def close(self) -> None:
        """The fixture does this when the test ends."""
        host, self._host = self._host, None
        if host and host.alive:
            host.ask("close")
            self._hosts.give_back(host)

    def account(self) -> tuple[str, str]:
        """A title and a text, for the report of a test that has failed."""
        return f"hil: {self._name}", self._ask("account")

    def _ask(self, what: str, /, **arguments: Any) -> Any:
        __tracebackhide__ = True
        if self._host is None:
            raise Failure(f"{self._name} has been closed.")
        return self._host.ask(what, **arguments)


class RigHandle(_Handle):
    """A rig on its virtual PLCs, in lock-step. It starts out monitoring."""

    @property
    def state(self) -> str:
        """One of monitoring, armed and tripped."""
        return self.status["state"]

    @property
    def trip(self) -> str | None:
        """The cause, while it is tripped."""
        return self.status["trip"]

    @property
    def alarms(self) -> list[str]:
        return self.status["alarms"]

    @property
    def status(self) -> dict[str, Any]:
        """As `hil status --json` gives it."""
        return self._ask("status")

    def set(self, setpoints: Mapping[str, float] | None = None, /, **more: float) -> None:
        __tracebackhide__ = True
        self._ask("take", set={**(setpoints or {}), **more})

    def command(self, verb: str, /, **keys: Any) -> None:
        """Any other command of an operator, as in a scenario's step: `command("mode", loop="heat", mode="manual")`."""
        __tracebackhide__ = True
        self._ask("take", **{verb: keys})

    def arm(self, group: str | None = None) -> None:
        """It waits as `--arm` does, and then raises hil.Failure with the reasons."""
        __tracebackhide__ = True
        self._ask("obey", command="arm", group=group)

    def disarm(self, group: str | None = None) -> None:
        __tracebackhide__ = True
        self._ask("obey", command="disarm", group=group)

    def reset(self, group: str | None = None) -> None:
        __tracebackhide__ = True
        self._ask("obey", command="reset", group=group)

    def history(self, name: str) -> list[float]:
        """A signal's value at every scan so far. The times are `history("time")`."""
        __tracebackhide__ = True
        return self._ask("history", name=name)


class PlcHandle(_Handle):
    """A rig's virtual PLCs, with no controller."""

    @property
    def url(self) -> str:
        if len(urls := set(self.urls.values())) != 1:
            raise Mistake(f"{self._name} has {len(urls)} endpoints. Choose one from `urls`, by its device's name.")
        return urls.pop()

    @property
    def host(self) -> str | None:
        return urlsplit(self.url).hostname

    @property
    def port(self) -> int | None:
        return urlsplit(self.url).port


class Starter:
    """Starts one test's rigs and PLCs, and closes them after it."""

    def __init__(self, hosts: Hosts, home: Path, new_folder: Callable[[], Path]) -> None:
        self._hosts, self._home, self._new_folder = hosts, home, new_folder
        self._handles: list[_Handle] = []

    def rig(self, path: str | Path, overrides: Mapping[str, Any] | None = None) -> RigHandle:
        """`overrides` are keys to lay over the rig file, such as `{"emulator.start": 600}`."""
        __tracebackhide__ = True
        handle = RigHandle(self._hosts, self._found(path), overrides=overrides or {}, folder=self._new_folder())
        self._handles.append(handle)
        return handle

    def plc(
        self, path: str | Path, overrides: Mapping[str, Any] | None = None, speed: float = 1.0, watchdog: bool = True
    ) -> PlcHandle:
        """At a speed of 0, the plant and the watchdog move only when the test lets time pass."""
        __tracebackhide__ = True
        orders = {"folder": self._new_folder(), "speed": speed, "watchdog": watchdog}
        handle = PlcHandle(self._hosts, self._found(path), overrides=overrides or {}, **orders)
        self._handles.append(handle)
        return handle

    def accounts(self) -> list[tuple[str, str]]:
        found = []
        for handle in self._handles:
            with contextlib.suppress(Stop, RuntimeError):
                found.append(handle.account())
        return found

    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            for handle in self._handles:
                stack.callback(handle.close)

    def _found(self, path: str | Path) -> Path:
        beside = self._home / path
        return (beside if beside.exists() or not Path(path).exists() else Path(path)).absolute()


def _check_callable(condition: object) -> None:
    __tracebackhide__ = True
    if not callable(condition):
        raise Mistake(f'{condition!r} is not a function. Write a condition as in lambda: rig["temp"] > 100.')


def _spelled(duration: Duration) -> str:
    return duration if isinstance(duration, str) else f"{duration} s"
