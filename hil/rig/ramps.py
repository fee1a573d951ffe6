"""Turns the steps that move values `over` some time into stairs of plain steps."""

from controllers.execution.durations import scans_until, spell_duration
from hil.rig.review import Review
from hil.rig.source import Where
from hil.rig.step import Step, Venue

MOST_STAIRS = 120
MOST_MOVES = 500_000
"""Of one value by one stair, in a whole scenario."""


def stairs(review: Review, steps: list[tuple[Where, Step]], venue: Venue) -> list[tuple[int, Step]]:
    """The steps and their stairs, each with its scan, in order."""
    period, values = venue.rig.period, _starting_values(venue)
    count = sum(min(scans_until(s.over, period), MOST_STAIRS) * (len(s.set) + len(s.plant) or 1) for _, s in steps)
    if count > MOST_MOVES:
        advice = "Use fewer ramps, or a program in the rig."
        review.note((), "step", f"the ramps make {count:,} stairs, and a scenario may have {MOST_MOVES:,}. {advice}")
        review.conclude()
    busy_until: dict[tuple[str, str], int] = {}
    timed = []
    for where, step in sorted(steps, key=lambda entry: scans_until(entry[1].at, period)):
        first, scans = scans_until(step.at, period), scans_until(step.over, period)
        ends = {(key, name): value for key in ("set", "plant") for name, value in getattr(step, key).items()}
        for key, name in ends:
            if (until := busy_until.get((key, name), 0)) > first:
                review.note(where, key, f"{name} is on a ramp until {spell_duration(until * period)}. Wait for that.")
            elif scans and key == "set" and (key, name) not in values and name in venue.rig.setpoints:
                review.note(where, "over", f"{name} tracks an input, so its ramp has no start. Set it in a step first.")
            busy_until[key, name] = first + scans
        if scans and not ends:
            review.note(where, "over", "there is nothing to ramp. Give set or plant, or take this out.")
        timed.append((first, step.model_copy(update={"set": {}, "plant": {}}) if scans else step))
        count = min(scans, MOST_STAIRS)
        for stair in range(1, count + 1):
            scan = first + round(stair * scans / count)
            moves: dict[str, dict[str, float]] = {"set": {}, "plant": {}}
            for (key, name), end in ends.items():
                moves[key][name] = end + (values.get((key, name), end) - end) * (1 - stair / count)
            timed.append((scan, Step.model_construct(at=scan * period, set=moves["set"], plant=moves["plant"])))
        values |= ends
    return sorted(timed, key=lambda entry: entry[0])


def _starting_values(venue: Venue) -> dict[tuple[str, str], float]:
    rig, movable = venue.rig, venue.emulation.movable if venue.emulation else {}
    setpoints = {("set", name): keys.value for name, (keys, _) in rig.setpoints.items() if not keys.track}
    return setpoints | {("plant", name): rig.program.values[slot] for name, slot in movable.items()}
