"""128 releases of a cart-pole under LQR, 10 s each at 1 kHz, beside jax's vmap. Neither time includes compiling.

Both have the encoders, the filtered speeds, the limit, one sample of delay and a Runge-Kutta step in float64.
Ours is a rig file's whole scan, so it also has the guards, the latch, the limiter and the end stops.
"""

import math
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import Row, interleaved
from controllers.execution.engine import Engine
from hil.panel import ARMED
from hil.rig.emulation import MOVE
from hil.rig.rig import Rig
from hil.rig.scenario import Scenario
from hil.rig.source import Source
from hil.simulation import STAGES, Simulation

RUNS, SCANS, THREADS, ROUNDS, TARGET = 128, 10_000, 2, 15, 2
TILTS = np.radians(np.linspace(-20, 20, RUNS))
PERIOD, FILTER, CART_COUNT, POLE_COUNT = 1e-3, 4e-3, 12.27e-6, math.tau / 2400
GAINS = [-31.6228, -20.1507, 72.7181, 13.1552]
RIG = f"""
rig = {{ name = "cartpole", period = "1 ms", clock = "cart" }}
inputs.x = {{ type = "int32", scale = {CART_COUNT} }}
inputs.th = {{ type = "int32", scale = {POLE_COUNT} }}
blocks.v = {{ kind = "derivative", input = "x", filter = "4 ms" }}
blocks.w = {{ kind = "derivative", input = "th", filter = "4 ms" }}
blocks.balance = {{ kind = "state_feedback", states = ["x", "v", "th", "w"], gains = {GAINS} }}
outputs.accel = {{ range = [-30, 30], safe = 0, source = "balance" }}
interlocks.track_end.when = "abs(x) > 0.34"
emulator.plant = "pendulum"

[devices.cart]
url = "serial:///dev/null"
baud = 921600
stream = "S {{x}} {{th}}"
command = "U {{accel:.3f}}"
stop = "X"
heartbeat = "command"
"""
Runs = Callable[[int], Any]
"""Runs them all for some scans, and returns each cart's position."""


def ours(folder: Path, pool: ThreadPoolExecutor, threads: int) -> Runs:
    (folder / "rig.toml").write_text(RIG)
    (folder / "scenario.toml").write_text('duration = "10 s"')
    simulation = Simulation(Rig.load(folder / "rig.toml"), Scenario(Source(folder / "scenario.toml")))
    simulation.engine.sequence(MOVE).run(ticks=0)
    simulation.panel.enter(*simulation.panel.groups.values(), ARMED)
    program = simulation.rig.program
    engines = [Engine(program, RUNS // threads) for _ in range(threads)]
    shares = list(zip(engines, (e.sequence(*STAGES) for e in engines), np.split(TILTS, threads), strict=True))

    def run(scans: int) -> Any:
        def run_share(share: Any) -> Any:
            engine, sequence, tilts = share
            engine.arena[:] = simulation.engine.arena
            engine.arena[:, program.signals["plant.th"]] = tilts
            sequence.run(scans)
            return engine.arena[:, program.signals["plant.x"]]

        return np.concatenate(list(pool.map(run_share, shares)))

    return run


def with_jax() -> Runs:
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    h = PERIOD

    def step(state: Any, _: None) -> Any:
        x, v, th, w, last_x, last_th, rate_x, rate_th, u = state
        read_x, read_th = jnp.round(x / CART_COUNT) * CART_COUNT, jnp.round(th / POLE_COUNT) * POLE_COUNT
        rate_x = (FILTER * rate_x + read_x - last_x) / (FILTER + h)
        rate_th = (FILTER * rate_th + read_th - last_th) / (FILTER + h)
        command = jnp.clip(-sum(k * s for k, s in zip(GAINS, (read_x, rate_x, read_th, rate_th), strict=True)), -30, 30)

        def pole(angle: Any) -> Any:
            return 3 * (9.8 * jnp.sin(angle) + u * jnp.cos(angle))

        k1, k2 = pole(th), pole(th + h / 2 * w)
        k3, k4 = pole(th + h / 2 * (w + h / 2 * k1)), pole(th + h * (w + h / 2 * k2))
        th, w = th + h * (w + h / 6 * (k1 + k2 + k3)), w + h / 6 * (k1 + 2 * (k2 + k3) + k4)
        return (x + (v + u * h / 2) * h, v + u * h, th, w, read_x, read_th, rate_x, rate_th, command), None

    def release(tilt: Any, scans: int) -> Any:
        zero, read = 0 * tilt, jnp.round(tilt / POLE_COUNT) * POLE_COUNT
        return jax.lax.scan(step, (zero, zero, tilt, zero, zero, read, zero, zero, zero), length=scans)[0][0]

    batch = jax.jit(jax.vmap(release, (0, None)), static_argnums=1)
    return lambda scans: np.asarray(batch(TILTS, scans))


def timed(runs: Runs) -> Callable[[], float]:
    def milliseconds_a_run() -> float:
        start = time.perf_counter()
        positions = runs(SCANS)
        seconds = time.perf_counter() - start
        if not np.abs(positions).max() < 0.05:
            raise RuntimeError("a cart did not come back to the middle")
        return seconds / RUNS * 1e3

    milliseconds_a_run()
    return milliseconds_a_run


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(THREADS) as pool:
        runs = {"ours": ours(Path(folder), pool, THREADS), "alone": ours(Path(folder), pool, 1), "jax": with_jax()}
        np.testing.assert_allclose(runs["ours"](400), runs["jax"](400), atol=1e-3)
        times = interleaved({name: timed(contender) for name, contender in runs.items()}, ROUNDS)
    ms = {name: float(np.median(samples)) for name, samples in times.items()}
    ratio = ms["jax"] / ms["ours"]
    yield Row(
        f"{RUNS} cart-pole runs of 10 s at 1 kHz, per run",
        f"{ms['ours']:.2f} ms on {THREADS} threads ({ratio:.1f}x); {ms['alone']:.2f} ms on one",
        f"jax vmap {ms['jax']:.2f} ms",
        f"{TARGET}x",
        ratio >= TARGET,
    )
