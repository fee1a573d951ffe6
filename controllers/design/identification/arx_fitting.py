"""Fits ARX models, and chooses their sizes.

Least squares on the next sample is the classical fit, and it holds under feedback, but sensor noise biases it.
Repeating it on data filtered by 1 / A (Steiglitz and McBride) fits the free run instead.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from controllers.design.identification import evidence
from controllers.design.identification.arx import FITTED, Arx, Orders, filtered, motions
from controllers.design.identification.trace import Array, Trace, Unfit, rms

LONGEST_DELAY = 200
"""In samples, of those that are searched."""
_SEARCHED = 8000
Method = Literal["next", "rest", "free"]
"""Fit the next sample, or the free run from rest, or from a starting state that is fitted too."""


def _levels(trace: Trace, at_rest: bool) -> Array:
    """Of the output, and then of each input."""
    if at_rest:
        return np.r_[trace.output[: trace.first_move() + 1].mean(), trace.inputs[:, 0]]
    return np.r_[trace.output.mean(), trace.inputs.mean(axis=1)]


def _table(trace: Trace, ages: Sequence[range], poles: Array | None = None, at_rest: bool = False) -> Array:
    """Columns: a constant, and the output and each input at its ages, less its mean. With `poles` they are filtered by
    those, and cleared of what a stretch's starting state could explain."""
    reach, parts = max(own[-1] for own in ages), []
    signals = np.vstack([np.full(len(trace), not at_rest), trace.output, trace.inputs])
    signals[1:] -= _levels(trace, at_rest)[:, None]
    for part in trace.stretches:
        rows, resting = signals[:, part], at_rest and not part.start
        if poles is not None:
            rows = np.array(
                [filtered(np.pad(row, (reach, 0), "constant" if resting else "edge"), poles) for row in rows]
            )
        if (count := rows.shape[1] - reach) > 0:
            taps = [(row, reach - age) for row, own in zip(rows, [range(1), *ages], strict=True) for age in own]
            parts.append(np.array([row[start : start + count] for row, start in taps]).T)
        if poles is not None and len(poles) and not resting:
            basis = np.linalg.qr(motions(poles, count))[0]
            parts[-1] -= basis @ (basis.T @ parts[-1])
    return np.concatenate(parts or [np.empty((0, 2))])


def _solve(trace: Trace, orders: Orders, poles: Array | None, at_rest: bool) -> Arx:
    columns = _table(trace, [range(orders.poles + 1), *orders.ages], poles, at_rest)
    if len(columns) < 3 * orders.size:
        raise Unfit(f"{len(columns)} usable samples are too few for {orders.size} coefficients. Ask for fewer.")
    y, columns = columns[:, 1], np.delete(columns, 1, axis=1)
    found = evidence.weights(y, columns)
    if poles is None:
        # The means are a steady state only if the log ends about as it starts. Then no constant is needed.
        centred = np.r_[0, evidence.weights(y, columns[:, 1:])]
        found = centred if rms(y - columns @ centred) < rms(y - columns @ found) * (1 + 1 / len(y)) else found
    constant, a, *b = np.split(found, np.cumsum([1, orders.poles, *orders.terms[:-1]]))
    levels = _levels(trace, at_rest)
    return Arx(orders, np.r_[1, -a], b, levels[1:], float(levels[0]), float(constant[0]), at_rest)


def _tamed(a: Array) -> Array:
    poles = np.roots(a)
    return poles / np.maximum(np.abs(poles), 1)


def start_of(trace: Trace) -> Method:
    """Which start a fit to the free run should take."""
    if len(trace) > FITTED:
        return "free"
    first, count = trace.first_move(), len(trace.inputs)
    if not evidence.is_level(trace.output[: first + 1], 5 * (first + 1), float(np.ptp(trace.output))):
        return "free"
    # The answer to one early step looks just like a free start.
    if not np.ptp(trace.inputs[:, first + 1 :], axis=1).any():
        return "rest"
    trace = trace.between(0, first + _SEARCHED)
    orders, delays = Orders(2, (2,) * count, (1,) * count), [range(1, _latest(trace) + 1)] * count
    (rest_error, _), (free_error, free) = (_to_run(trace, orders, delays, at_rest) for at_rest in (True, False))
    # A free start also soaks up what the model lacks, so it must do much better unless only noise is left.
    noisy = free_error < 1.2 * evidence.noise_of(trace.output - free.simulate(trace))
    allowed = 1.05 * free_error if noisy else max(2 * free_error, 0.15 * trace.output.std() * (first >= 5))
    return "rest" if rest_error < allowed else "free"


def _latest(trace: Trace) -> int:
    return max(min(max(part.stop - part.start for part in trace.stretches) // 5, LONGEST_DELAY), 1)


def fit_arx(trace: Trace, orders: Orders, method: Method, delays: Sequence[range] = ()) -> Arx:
    """`delays` are, for each input, those to choose from."""
    trace = trace.liveliest(FITTED)
    if method == "next":
        return _solve(trace, _best_delays(trace, orders, delays, None, False) if delays else orders, None, False)
    return _to_run(trace, orders, delays, method == "rest")[1]


def _to_run(trace: Trace, orders: Orders, delays: Sequence[range], at_rest: bool) -> tuple[float, Arx]:
    # A slow pole to begin with, since the noise pulls the classical fit's towards the quick.
    poles, tried = np.r_[1 - 10 / (len(trace) + 10), np.zeros(orders.poles)][: orders.poles], []
    for turn in range(10):
        orders = _best_delays(trace, orders, delays, poles, at_rest) if delays and turn in (1, 3) else orders
        model = _solve(trace, orders, poles, at_rest)
        tried.append((rms(trace.output - model.simulate(trace)), model))
        if turn > 3 * bool(delays) and abs(tried[-1][0] - tried[-2][0]) <= 1e-4 * tried[-1][0]:
            break
        poles = _tamed(model.a)
    return min(tried, key=lambda entry: entry[0] * (1 if entry[1].is_stable else 1.5))


def _best_delays(trace: Trace, orders: Orders, delays: Sequence[range], poles: Array | None, at_rest: bool) -> Orders:
    spans = [range(own.start, own[-1] + terms) for own, terms in zip(delays, orders.terms, strict=True)]
    columns = _table(trace, [range(orders.poles + 1), *spans], poles, at_rest)
    columns /= np.linalg.norm(columns, axis=0) + 1e-300
    gram, firsts = columns.T @ columns, np.cumsum([orders.poles + 2, *map(len, spans[:-1])])

    def error(trial: Orders) -> float:
        own = (
            first + age - span.start
            for first, span, ages in zip(firsts, spans, trial.ages, strict=True)
            for age in ages
        )
        at = np.array([0, *range(2, orders.poles + 2), *own])
        return float(-gram[1, at] @ np.linalg.solve(gram[at][:, at] + 1e-13 * np.eye(len(at)), gram[at, 1]))

    for i in itertools.islice(itertools.cycle(range(len(delays))), 2 * len(delays) - 1):
        orders = min(
            (replace(orders, delays=(*orders.delays[:i], d, *orders.delays[i + 1 :])) for d in delays[i]), key=error
        )
    return orders


def choose_orders(
    trace: Trace, poles: int | None, terms: Sequence[int], delays: Sequence[int], method: Method
) -> Orders:
    """What is not given: the least that runs free about as well as any."""
    if poles is not None and terms and delays:
        return Orders(poles, tuple(terms), tuple(delays))
    # Its delays are searched on samples as they are, so a long log lends only a part.
    method = "free" if method == "rest" and len(trace) > _SEARCHED else method
    trace, count, to_run = trace.liveliest(_SEARCHED), len(trace.inputs), method != "next"
    counts = (1, 2, 3, 4) if to_run else (1, 2, 3, 4, 6, 10, 16)
    sizes = [(n, m) for n in counts for m in counts if m <= n + 1]
    wanted = dict.fromkeys((n if poles is None else poles, tuple(terms) or (m,) * count) for n, m in sizes)
    latest = _latest(trace)
    # A size that only fits the log's quirks shows in the part that it has not seen.
    earlier = trace.between(0, (trace.split() + len(trace)) // 2)
    scores: dict[Orders, float] = {}
    orders = Orders(0, (), tuple(delays) or (1,) * count)
    for n, m in wanted:
        if scores and 10 * (n + sum(m)) > len(trace):
            continue
        # More poles take over some of the first model's delay, so later searches stay below that.
        near = next(iter(scores)).delays if scores else (latest,) * count
        choices = [] if delays else [range(max(d - 40, 1) if scores else 1, min(d + 3, latest) + 1) for d in near]
        models = [fit_arx(earlier, Orders(n, m, orders.delays), method, choices)]
        if choices and not scores and n + sum(m) > 1 + count:
            # A larger model can mimic a delay, and so miss it. The smallest cannot.
            plain = fit_arx(earlier, Orders(1, (1,) * count, orders.delays), method, choices).orders.delays
            models.append(fit_arx(earlier, Orders(n, m, tuple(max(d - 1, 1) for d in plain)), method))
        tried = [(rms(trace.output - model.simulate(trace, len(earlier))), model.orders) for model in models]
        error, orders = min(tried, key=lambda entry: entry[0])
        scores[orders] = (error + 0.005 * trace.output.std()) * (1.25 if to_run else 1.03) ** orders.size
    ranked = sorted(scores, key=scores.__getitem__)
    # A spare pole is apt to follow a drift, and so to spoil the gain.
    rivals = (orders for orders in ranked if scores[orders] < 1.5 * scores[ranked[0]])
    return next((orders for orders in rivals if fit_arx(trace, orders, method).settles_in(len(trace))), ranked[0])


def check_seen(trace: Trace, orders: Orders) -> None:
    """The classical fit leaves out each stretch's first samples, and a step among them is lost."""
    columns = _table(trace.liveliest(FITTED), [range(orders.poles + 1), *orders.ages])
    if len(columns) and not np.ptp(columns[:, orders.poles + 2 :], axis=0).all():
        raise Unfit(
            "too little excitation: an input moves only in the first or last samples, which these delays leave out. "
            "Leave out --poles, --terms or --delay, or log for longer around the step."
        )
