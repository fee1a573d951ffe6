"""Each kind of model that `hil identify` fits: its figures, and the plant that the emulator runs for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from controllers.design.identification import evidence
from controllers.design.identification.arx import Orders
from controllers.design.identification.arx_fitting import Method, check_seen, choose_orders, fit_arx, start_of
from controllers.design.identification.gains import of_step
from controllers.design.identification.process import Form, Process
from controllers.design.identification.study import VAGUE, Simulates, Study, study, study_process
from controllers.design.identification.trace import Array, Trace, Unfit, rms
from hil.identification.description import Line, process_facts, process_lines
from hil.rig.editing import duration_text, rounded
from plant_emulators.sampled import INPUTS

MODEL_FILE = "model.json"


@dataclass(frozen=True)
class Wish:
    inputs: list[str]
    output: str
    units: dict[str, str]
    poles: int | None = None
    terms: Sequence[int] = ()
    delays: Sequence[int] = ()
    fit_to: str | None = None
    hidden: int = 4
    seed: int = 0


@dataclass(frozen=True)
class Emulated:
    keys: dict[str, Any]
    """Of `[emulator]`. The plant starts at rest, at `u` and `y_rest`."""
    process: Process
    """What it does near there, to tune on."""
    period: float | None = None
    """The only period that suits it."""
    files: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Identified:
    study: Study[Any]
    facts: dict[str, Any]
    lines: list[Line]
    emulated: Callable[[], Emulated]
    notes: list[str] = field(default_factory=list)


def identified(form: Any, trace: Trace, wish: Wish) -> Identified:
    """Raises Unfit."""
    evidence.check_movement(trace, wish.inputs, wish.output)
    if form not in ("arx", "network"):
        return _process(form, trace, wish)
    if evidence.is_one_wave(trace.inputs[0]):
        raise Unfit(evidence.ONE_WAVE)
    return _arx(trace, wish) if form == "arx" else _network(trace, wish)


def _middle(row: Array) -> float:
    return rounded(float(row.min() + row.max()) / 2, 6)


def _per(wish: Wish, name: str) -> str:
    return f"{wish.units[wish.output] or 'units'} for each {wish.units[name] or 'unit'}"


def _process(form: Form, trace: Trace, wish: Wish) -> Identified:
    result = study_process(trace, form)
    fit, process = result.model, result.model.process
    rest = fit.input_rest if process.lag is None else _middle(trace.inputs[0])
    level = _middle(trace.output) if process.lag is None else fit.output_rest + process.gain * (rest - fit.input_rest)
    keys = {
        "plant": "transfer_function",
        "numerator": [rounded(process.gain, 6)],
        "denominator": [rounded(value, 6) for value in process.denominator],
        "dead_time": duration_text(process.dead_time, 6),
        "u_rest": rounded(rest, 8),
        "y_rest": rounded(level, 8),
        "u": rounded(rest, 8),
    }
    errors = dict(zip(("gain", "dead_time", "lag"), fit.doubts, strict=False))
    facts = process_facts(process) | {"standard_errors": errors, "started_at_rest": fit.at_rest}
    facts |= {"input_rest": fit.input_rest, "output_rest": fit.output_rest}
    start = "at rest" if fit.at_rest else "not taken to be at rest: its state was fitted"
    lines = [*process_lines(process, fit.doubts, _per(wish, wish.inputs[0])), ("start", start)]
    notes = [f"The model is uncertain by {fit.vagueness:.0%}. Larger or more steps would sharpen it."]
    notes *= fit.vagueness > VAGUE
    if form == "sopdt" and process.time_constants and process.time_constants[1] < 2 * trace.period:
        notes.append("The second time constant is too short to tell from dead time. --model fopdt will do.")
    return Identified(result, facts, lines, lambda: Emulated(keys, process), notes)


def _orders(trace: Trace, poles: int | None, terms: Sequence[int], delays: Sequence[int], method: Method) -> Orders:
    # The held-back samples have no say in the model's size either.
    return choose_orders(trace.between(0, trace.split()), poles, terms, delays, method)


def _order_facts(orders: Orders, wish: Wish) -> tuple[dict[str, Any], list[Line]]:
    own = zip(wish.inputs, orders.terms, orders.delays, strict=True)
    words = "; ".join(f"{terms} of {name}, delay {delay}" for name, terms, delay in own)
    facts = {"poles": orders.poles, "terms": orders.terms, "delays": orders.delays}
    return facts, [("size", f"{orders.poles} poles. Terms: {words}")]


def _arx(trace: Trace, wish: Wish) -> Identified:
    closed, stated = evidence.has_feedback(trace), wish.poles is not None and wish.terms and wish.delays
    to_run = wish.fit_to == "run" if wish.fit_to else not (closed or stated)
    method = start_of(trace) if to_run else "next"
    orders = _orders(trace, wish.poles, wish.terms, wish.delays, method)
    if not to_run:
        check_seen(trace, orders)
    result = study(trace, lambda part: fit_arx(part, orders, method), closed)
    model, mse = result.model, result.model.mse(trace)
    facts, lines = _order_facts(orders, wish)
    facts |= {"a": model.a.tolist(), "b": [b.tolist() for b in model.b], "constant": model.constant, "mse": mse}
    facts |= {"input_means": model.input_means.tolist(), "output_mean": model.output_mean}
    facts |= {"stable": model.is_stable, "gains": model.gains if model.is_stable else None}
    lines.append(("A", ", ".join(f"{value:.5g}" for value in model.a)))
    for name, b, gain in zip(wish.inputs, model.b, model.gains, strict=True):
        steady = f" (gain {gain:.4g} {_per(wish, name)})" * model.is_stable
        lines.append((f"B of {name}", ", ".join(f"{value:.5g}" for value in b) + steady))
    lines.append(("fitted to", "the free run" if to_run else "the next sample, by least squares"))
    lines.append(("one step ahead", f"MSE {mse:.4g}"))
    facts["fit_to"], notes = "run" if to_run else "next", []
    for name, gain, other_gain in zip(wish.inputs, model.gains, result.blind.gains, strict=True):
        if model.is_stable and abs(gain - other_gain) > 0.3 * abs(gain):
            notes.append(f"The gain of {name} is not settled: without the held-back part it is {other_gain:.3g}.")
    if not (to_run or closed):
        other = fit_arx(trace, orders, start_of(trace))
        if rms(trace.output - other.simulate(trace)) < 0.7 * result.rmse - 1e-6 * trace.output.std():
            notes.append("Noise has biased this fit. With --fit-to run, the same sizes run free much better.")

    def emulated() -> Emulated:
        rest, level = [_middle(row) for row in trace.inputs], _middle(trace.output)
        pushes = sum(b.sum() * (u - mean) for b, u, mean in zip(model.b, rest, model.input_means, strict=True))
        surplus = pushes + model.constant - model.a.sum() * (level - model.output_mean)
        if model.is_stable and abs(surplus) < model.a.sum() * np.ptp(trace.output):
            level += surplus / model.a.sum()
        else:
            # It integrates, or nearly, so only one input balances it.
            rest[0] -= surplus / model.b[0].sum()
        rest = [rounded(u, 8) for u in rest]
        keys = {"plant": "arx", "sample_time": duration_text(trace.period, 9), "a": facts["a"], "b": facts["b"]}
        keys |= {"delays": list(orders.delays), "u_rest": rest, "y_rest": rounded(level, 8)}
        return Emulated(keys | dict(zip(INPUTS, rest, strict=False)), _near(model, trace, rest)[0], trace.period)

    return Identified(result, {"model": "arx", **facts}, lines, emulated, notes)


def _network(trace: Trace, wish: Wish) -> Identified:
    from controllers.design.identification.network import fit_network

    closed, names = evidence.has_feedback(trace), [*wish.inputs, wish.output]
    # A little more than the least linear model has: a larger one would bend its delay to mimic what is not linear.
    least = _orders(trace, None, (), wish.delays, "next" if closed else start_of(trace))
    orders = Orders(
        min(max(least.poles, 2), 4) if wish.poles is None else wish.poles,
        tuple(wish.terms or (min(terms + 1, 4) for terms in least.terms)),
        tuple(wish.delays or (max(delay - 1, 1) for delay in least.delays)),
    )
    result = study(trace, lambda part: fit_network(part, names, orders, wish.hidden, wish.seed), closed)
    network = result.model.network
    facts, lines = _order_facts(orders, wish)
    facts |= {"hidden": wish.hidden, "weights": len(network.weights)}
    lines.append(("network", f"{wish.hidden} hidden neurons, {len(network.weights)} weights"))

    def emulated() -> Emulated:
        rest = [_middle(row) for row in trace.inputs]
        process, level = _near(result.model, trace, rest)
        keys = {"plant": "network", "file": MODEL_FILE, "y_rest": rounded(level, 8)}
        return Emulated(
            keys | dict(zip(INPUTS, rest, strict=False)), process, trace.period, {MODEL_FILE: network.text()}
        )

    notes = []
    if len(np.unique(np.round(10 * (trace.inputs[0] - trace.inputs[0].min()) / np.ptp(trace.inputs[0])))) < 5:
        notes.append(f"{wish.inputs[0]} takes few values in the log, and the network can only guess at those between.")
    return Identified(result, {"model": "network", **facts}, lines, emulated, notes)


def _near(model: Simulates, trace: Trace, rest: list[float]) -> tuple[Process, float]:
    """The process model of a small step of the first input, and the output that it starts from."""
    count, size = min(max(len(trace), 500), 50_000), 0.1 * float(np.ptp(trace.inputs[0]))
    inputs, output = np.repeat(np.array(rest)[:, None], 2 * count, axis=1), np.full(2 * count, _middle(trace.output))
    steady = Trace(trace.period, inputs, output, [slice(0, 2 * count)])
    before = model.simulate(steady, count // 2)
    inputs[0, count:] += size
    response = (model.simulate(steady, count // 2) - before)[count:] / size
    growth = np.abs(response[-1] - response[count // 2]) / (np.abs(response[: count // 2]).max() + 1e-300)
    if not np.ptp(response) or not growth < 3:
        raise Unfit("the model runs away by itself, so no PID is proposed. Try another --model, or fewer --poles.")
    return of_step(response, trace.period), float(before[count])
