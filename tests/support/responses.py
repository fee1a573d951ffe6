"""Logs of known plants, made by scipy and not by the code under test."""

import numpy as np
from scipy import signal

from controllers.design.identification.trace import Trace

FINE = 10


def response(numerator, denominator, dead_time, u):
    """From rest at u[0], with a sample each second. The dead time is in tenths of one."""
    held = np.r_[np.zeros(round(dead_time * FINE)), np.repeat(u - u[0], FINE)][: len(u) * FINE]
    b, a, _ = signal.cont2discrete((numerator, denominator), 1 / FINE)
    return signal.lfilter(b[0], a, held)[::FINE]


def steps(count, hold, seed=0):
    return np.repeat(np.random.default_rng(seed).uniform(-1, 1, count // hold + 1), hold)[:count]


def noise(count, size, seed=1):
    return np.random.default_rng(seed).normal(0, size, count)


def trace(inputs, output):
    return Trace(1.0, np.atleast_2d(inputs) + 30, output + 100, [slice(0, len(output))])


def under_feedback(setpoints, loads, sensor):
    """A PI loop around 2 exp(-7 s) / (40 s + 1)."""
    u, y, state, integral, pole = np.zeros(len(loads)), np.zeros(len(loads)), 0.0, 0.0, np.exp(-1 / 40)
    for k in range(len(loads)):
        y[k] = state + sensor[k]
        integral += (setpoints[k] - y[k]) / 40
        u[k] = 1.2 * (setpoints[k] - y[k] + integral)
        state = pole * state + 2 * (1 - pole) * (u[k - 7] * (k >= 7) + loads[k])
    return trace(u, y)
