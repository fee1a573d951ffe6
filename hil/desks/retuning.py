"""Says what the retuning rules have found, and what they have done about it."""

from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from controllers.coordination import retuning
from hil.annunciator import Alarm
from hil.desk import Desk
from hil.rig.parts.retuning import Retuning

if TYPE_CHECKING:
    from hil.panel import Panel
    from hil.rig.rig import Rig

_GAINS = (("kp", ""), ("ti", " s"))
STATES = ("steady", "oscillating", "sluggish", "saturated", "disturbed")
_FINDINGS = {
    retuning.OSCILLATING: "oscillates by {size:.3g} every {cycle:.4g} s",
    retuning.SLUGGISH: "is sluggish, and still {size:.3g} off",
    retuning.SATURATED: "is {size:.3g} off with its output held at a limit, which no gain would mend",
    retuning.DISTURBED: "swings by {size:.3g} every {cycle:.4g} s, and lower gains within the bounds do not stop it. "
    "Look for a cause outside the loop, or a sticking valve",
    retuning.RESTORED: "is no longer disturbed",
}


class RetuningDesk(Desk):
    name: ClassVar = "retuning"

    @classmethod
    def serves(cls, rig: "Rig") -> bool:
        return bool(rig.part(Retuning).watched)

    def __init__(self, panel: "Panel") -> None:
        super().__init__(panel)
        self._watched = self.rig.part(Retuning).watched
        self._told = dict.fromkeys(self._watched, 0.0)
        self._recent = {name: deque[dict[str, Any]](maxlen=20) for name in self._watched}

    def flags(self) -> Sequence[int]:
        return [placed[key] for _, placed in self._watched.values() for key in ("findings", "state")]

    def notice(self) -> None:
        get, alarms = self.panel.get, {}
        for name, (keys, placed) in self._watched.items():
            if get(placed["findings"]) != self._told[name]:
                self._told[name] = get(placed["findings"])
                found = _FINDINGS[get(placed["finding"])].format(size=get(placed["size"]), cycle=get(placed["cycle"]))
                moves = [(gain, get(placed[f"old_{gain}"]), get(placed[gain]), unit) for gain, unit in _GAINS]
                done = ", ".join(f"{gain} {old:.3g} -> {new:.3g}{unit}" for gain, old, new, unit in moves if old != new)
                self.panel.event("retune", text := f"{keys.loop} {found}: {done or 'the gains stay'}")
                self._recent[name].appendleft({"time": self.panel.time, "text": text})
            if get(placed["state"]) == retuning.DISTURBED:
                alarms[name] = Alarm(f"{keys.loop} keeps swinging, and retuning does not stop it", "low")
        self.panel.annunciator.show(self.name, alarms)

    def status(self) -> dict[str, Any]:
        return {
            name: {"loop": keys.loop, "state": STATES[int(self.panel.get(placed["state"]))]}
            | {"kp": f"{name}.kp", "ti": f"{name}.ti", "recent": list(self._recent[name])}
            for name, (keys, placed) in self._watched.items()
        }

    def kept(self) -> dict[str, Any]:
        return {name: list(recent) for name, recent in self._recent.items()}

    def restore(self, kept: dict[str, Any], outage: float | None) -> None:
        if outage is not None:
            return
        for name, (_, placed) in self._watched.items():
            self._told[name] = self.panel.get(placed["findings"])
            self._recent[name].extend(kept.get(name, ()))
