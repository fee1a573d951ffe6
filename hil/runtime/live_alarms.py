"""A live rig's own alarms: what its panel finds amiss, lost links, and faults of the scan and the supervisor."""

from collections.abc import Mapping, Sequence

from hil.annunciator import RIG, SUPERVISOR
from hil.panel import Panel
from hil.runtime.link import NOT_CONNECTED, Link


class LiveAlarms:
    def __init__(self, panel: Panel, links: Sequence[Link]) -> None:
        self._panel, self._links = panel, links
        self.due = 0.0
        """The rig's time at which `update` is next needed, unless a scan raises a flag."""
        self._own: dict[str, str] = {}
        self._passing: dict[str, str] = {}
        self._supervisors: dict[str, str] = {}

    def seat(self, panel: Panel) -> None:
        self._panel = panel
        panel.annunciator.show(SUPERVISOR, self._supervisors)

    def soon(self) -> None:
        self.due = 0.0

    def set(self, key: str, text: str | None) -> None:
        """One of the scan's own, or with no text its end."""
        if (text or None) != self._own.pop(key, None):
            self.soon()
        if text:
            self._own[key] = text

    def flash(self, key: str, text: str) -> None:
        """For something that is over already. It is shown once, and then lingers."""
        self._passing[key] = text
        self.soon()

    def from_supervisor(self, alarms: Mapping[str, str]) -> None:
        self._supervisors = {f"{SUPERVISOR} {key}": text for key, text in alarms.items()}
        self._panel.annunciator.show(SUPERVISOR, self._supervisors)

    def update(self, now: float) -> None:
        annunciator = self._panel.annunciator
        down = {link.name: link.fault for link in self._links if link.fault not in (None, NOT_CONNECTED)}
        wrong = {f"device {name}": f"{name} is unreachable: {fault}" for name, fault in down.items()}
        wrong |= {key: text for key, device, text in self._panel.alarms() if device not in down}
        wrong |= {f"scan {key}": text for key, text in (self._own | self._passing).items()}
        annunciator.show(RIG, wrong, lingering=True)
        # The desk does this too, but these alarms must outlast its failure.
        annunciator.expire()
        self.due, self._passing = now if self._passing else annunciator.due, {}
