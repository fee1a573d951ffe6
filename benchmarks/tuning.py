"""Tuning a PID to within 1 % of the best cost, beside scipy's differential evolution on `lfilter`, and pymoo's genetic
algorithm on python-control. No time includes importing or compiling.

All have the same sampled loop, bounds and cost, search the logarithms, and stop at the goal. Ours starts from the
files, and runs a rig's whole scan with its guards and its limiter.
"""

import itertools
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import differential_evolution
from scipy.signal import cont2discrete, lfilter
from threadpoolctl import threadpool_limits

from benchmarks.measure import Row, interleaved, show
from controllers.execution.engine import Engine
from hil.simulation import STAGES
from hil.tuning.plan import read_plan
from hil.tuning.tuner import Tuner
from hil.tuning.workers import Workers

PERIOD, SCANS, DELAY, LAGS = 0.1, 1000, 20, [20.0, 12.0, 1.0]
SETPOINT_AT, LOAD_AT = 10, 500
LOW, HIGH = np.array([0.1, 1.0, 0.01]), np.array([20.0, 100.0, 10.0])
ROUNDS, SLOW_ROUNDS, TARGETS = 21, 3, (5, 100)
RIG = f"""
rig = {{ name = "loop", period = "{PERIOD} s" }}
devices.plc = {{ url = "modbus-tcp://127.0.0.1:5020", heartbeat = "40100" }}
inputs.y = {{ address = "30001", type = "float64" }}
setpoints.target.value = 0
blocks.loop = {{ kind = "pid", pv = "y", sp = "target", kp = 1, ti = "20 s" }}
outputs.u = {{ address = "40001", type = "float64", range = [-1e6, 1e6], safe = 0, source = "loop" }}
emulator = {{ plant = "transfer_function", numerator = [1], denominator = {LAGS}, dead_time = "{DELAY * PERIOD} s" }}
"""
SCENARIO = f"""
rig = "rig.toml"
duration = "{(SCANS - 1) * PERIOD:g} s"
step = [{{ at = "{SETPOINT_AT * PERIOD} s", set.target = 1 }}, {{ at = "{LOAD_AT * PERIOD} s", plant.load = 1 }}]

[tune]
cost = "iae(target - y)"
gain = 1
delay = 0
settings.loop = {{ kp = [{LOW[0]}, {HIGH[0]}], ti = ["{LOW[1]} s", "{HIGH[1]} s"], td = ["{LOW[2]} s", "{HIGH[2]} s"] }}
"""
SETPOINT, LOAD = ((np.arange(SCANS) >= scan).astype(float) for scan in (SETPOINT_AT, LOAD_AT))
_zeros, POLES, _ = cont2discrete(([1.0], LAGS), PERIOD)
ZEROS = np.concatenate([np.zeros(DELAY), _zeros[0]])
BOUNDS = np.log([LOW, HIGH])


def _controller(kp: float, ti: float, td: float) -> tuple[Any, Any, Any]:
    """In powers of 1/z: the numerators for the setpoint and for the measurement, and their denominator."""
    smoothing = [td / 10 + PERIOD, -td / 10]
    on_setpoint = kp * np.convolve([1 + PERIOD / ti, -1], smoothing)
    return on_setpoint, on_setpoint + kp * td * np.array([1, -2, 1]), np.convolve([1, -1], smoothing)


def _iae(measured: Any) -> float:
    with np.errstate(all="ignore"):
        return float(np.fmin(np.abs(SETPOINT - measured).sum() * PERIOD, 1e30))


def by_lfilter(logarithms: Any) -> float:
    on_setpoint, on_measurement, below = _controller(*np.exp(logarithms))
    closed = np.convolve(ZEROS, on_measurement)
    closed[: len(POLES) + 2] += np.convolve(POLES, below)
    return _iae(lfilter(ZEROS, closed, np.convolve(SETPOINT, on_setpoint)[:SCANS] + np.convolve(LOAD, below)[:SCANS]))


def by_python_control(logarithms: Any) -> float:
    import control

    on_setpoint, on_measurement, below = _controller(*np.exp(logarithms))
    plant = control.tf(ZEROS, np.pad(POLES, (0, DELAY)), PERIOD)
    closed = control.feedback(plant, control.tf(on_measurement, below, PERIOD))
    with np.errstate(all="ignore"):
        push = control.forced_response(control.tf(on_setpoint, below, PERIOD), U=SETPOINT).outputs + LOAD
        return _iae(control.forced_response(closed, U=push).outputs)


def ours(scenario: Path, goal: float, seed: int) -> float:
    tuner = Tuner(read_plan([scenario], None, (), {"goal": goal, "seed": seed}))
    while not tuner.search.stopped:
        tuner.search.tell(tuner.costs(Workers()))
    np.testing.assert_allclose(tuner.search.cost, by_lfilter(np.log(tuner.best)), rtol=1e-6)
    return tuner.search.cost


def with_scipy(goal: float, seed: int) -> float:
    def reached(intermediate_result: Any) -> bool:
        return intermediate_result.fun <= goal

    return differential_evolution(by_lfilter, BOUNDS.T, seed=seed, tol=1e-8, polish=False, callback=reached).fun


def with_pymoo(goal: float, seed: int) -> float:
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.optimize import minimize
    from pymoo.problems.functional import FunctionalProblem

    problem = FunctionalProblem(3, by_python_control, xl=BOUNDS[0], xu=BOUNDS[1])
    return float(minimize(problem, GA(), ("fmin", goal), seed=seed).F[0])


def timed(search: Callable[[float, int], float], goal: float) -> Callable[[], float]:
    seeds = itertools.count()

    def milliseconds() -> float:
        start = time.perf_counter()
        if search(goal, next(seeds)) > goal:
            raise RuntimeError("a search ended short of the goal")
        return (time.perf_counter() - start) * 1e3

    return milliseconds


def rows() -> Iterator[Row]:
    goal = 1.01 * with_scipy(0.0, 0)
    np.testing.assert_allclose(by_python_control(np.log([2, 9, 1])), by_lfilter(np.log([2, 9, 1])), rtol=1e-5)
    # No side has work for a second BLAS thread, whose spinning would slow whichever comes next.
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        (Path(folder) / "rig.toml").write_text(RIG)
        (scenario := Path(folder) / "scenario.toml").write_text(SCENARIO)
        # As after any earlier tuning of some length, the cache holds the kernels for packs.
        Engine(Tuner(read_plan([scenario], None, (), {})).rig.program, 8).sequence(*STAGES)
        ours(scenario, goal, 0)
        contenders = {"ours": timed(lambda *keys: ours(scenario, *keys), goal), "scipy": timed(with_scipy, goal)}
        slow, times = timed(with_pymoo, goal), {"ours": [], "scipy": [], "pymoo": []}
        for _ in range(SLOW_ROUNDS):
            for name, samples in interleaved(contenders, ROUNDS // SLOW_ROUNDS).items():
                times[name] += samples
            times["pymoo"].append(slow())
    ms = {name: float(np.median(samples)) for name, samples in times.items()}
    ratios = ms["scipy"] / ms["ours"], ms["pymoo"] / ms["ours"]
    yield Row(
        "PID tuning, to within 1 % of the best cost",
        f"{ms['ours']:.1f} ms ({ratios[0]:.1f}x, {ratios[1]:.0f}x)",
        f"scipy DE + lfilter {ms['scipy']:.0f} ms; pymoo + python-control {ms['pymoo'] / 1e3:.1f} s",
        f"{TARGETS[0]}x the first; {TARGETS[1]}x the second",
        all(ratio >= target for ratio, target in zip(ratios, TARGETS, strict=True)),
    )


if __name__ == "__main__":
    show(rows())
