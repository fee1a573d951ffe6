"""Mends a trace that repeats its last reading wherever a scan was missed or a device answered late.

Fitted as it stands, that is a plant that stops and then jumps. A straight line is no better across a turn.
"""

from dataclasses import replace

import numpy as np

from controllers.design.identification.trace import SHORTEST_STRETCH, Array, Trace

LONGEST_BRIDGED = 10
"""Samples."""
STILL_OLD = 2
"""Samples after a stall: the late reply itself, and the next, for which the scan does not wait."""


def stalls_in(output: Array, run: Array) -> list[slice]:
    """Where a reading is repeated while a model's run moves on.

    A sensor that always holds its readings that long is part of the plant.
    """
    steps = np.abs(np.diff(output, prepend=np.inf))
    starts = np.flatnonzero(steps)
    lengths = np.diff(starts, append=len(output))
    # The sensor's last digit, and about two deviations of the noise from one sample to the next.
    chance = steps[starts].min() + 3 * np.nanmedian(np.abs(np.diff(output - run)))
    moved = np.fmax.reduceat(run, starts) - np.fmin.reduceat(run, starts)
    stalled = (moved > chance) & (lengths >= 2 * np.median(lengths))
    return [slice(*ends) for ends in np.c_[starts + 1, starts + lengths][stalled].tolist()]


def bridged(trace: Trace, stalls: list[slice], run: Array) -> Trace:
    """Each stall follows the run, from the reading before it to the one after."""
    errors, samples, unknown = trace.output - run, np.arange(len(trace)), np.zeros(len(trace), bool)
    for stall in stalls:
        unknown[stall.start : stall.stop + STILL_OLD] = True
    known = np.isfinite(errors) & ~unknown
    guessed = run + np.interp(samples, samples[known], errors[known])
    return replace(trace, output=np.where(unknown & np.isfinite(run), guessed, trace.output))


def sound_parts(trace: Trace, stalls: list[slice]) -> list[slice]:
    """The stretches, cut at each long stall, and where a move may have had to wait for the device too."""
    kept, parts = np.ones(len(trace), bool), []
    for stall in stalls:
        has_moved = np.ptp(trace.inputs[0, max(stall.start - 2, 0) : stall.stop]) > 0
        kept[stall] = not has_moved and stall.stop - stall.start <= LONGEST_BRIDGED
    for part in trace.stretches:
        edges = part.start + np.flatnonzero(np.diff(kept[part], prepend=False, append=False))
        parts += [slice(*ends) for ends in edges.reshape(-1, 2).tolist() if ends[1] - ends[0] >= SHORTEST_STRETCH]
    return parts or trace.stretches
