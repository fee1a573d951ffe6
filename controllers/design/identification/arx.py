"""ARX models: A(q) y = B1(q) u1 + B2(q) u2 + ... + a constant.

Least squares on the next sample is the classical fit, and it holds under feedback, but sensor noise biases it. Repeating
it on data filtered by 1 / A (Steiglitz and McBride) fits the free run instead.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from controllers.design.identification import evidence
from controllers.design.identification.trace import Array, Trace, Unfit, delayed, recur, rms

LONGEST_DELAY = 200
"""In samples, of those that are searched."""
_SEARCHED, _FITTED = 8000, 200_000


@dataclass(frozen=True)
class Orders:
    poles: int
    terms: tuple[int, ...]
    delays: tuple[int, ...]
    """For each input, the age in samples of the newest term."""

    @property
    def ages(self) -> list[range]:
        return [range(delay, delay + terms) for delay, terms in zip(self.delays, self.terms, strict=True)]

    @property
    def size(self) -> int:
        return self.poles + sum(self.terms) + 1


@dataclass(frozen=True)
class Arx:
    orders: Orders
    a: Array
    """It starts with 1."""
    b: list[Array]
    input_means: Array
    output_mean: float
    constant: float
    """In the equation of the departures from those means."""

    @property
    def is_stable(self) -> bool:
        return self.settles_in(1e12)

    def settles_in(self, samples: float) -> bool:
        return bool(np.abs(np.roots(self.a)).max(initial=0) < 1 - 1 / samples)

    @property
    def gains(self) -> list[float]:
        return [float(b.sum() / (self.a.sum() or 1e-300)) for b in self.b]

    def mse(self, trace: Trace) -> float:
        """Of its predictions one sample ahead."""
        reach, errors = max(self.orders.poles, *(ages[-1] for ages in self.orders.ages)), []
        for part in trace.stretches:
            y = trace.output[part] - self.output_mean
            errors.append((np.convolve(y, self.a)[: len(y)] - self._drive(trace, part))[reach:])
        return rms(np.concatenate(errors)) ** 2

    def simulate(self, trace: Trace, known: int | None = None) -> Array:
        """The free run. A starting state is fitted to the outputs before `known`, or in a later stretch to its own."""
        result, poles = np.empty(len(trace)), np.roots(self.a)
        for part in trace.stretches:
            run, y = _filtered(self._drive(trace, part), poles), trace.output[part] - self.output_mean
            seen = min(len(y) if known is None or known <= part.start + len(self.a) else known - part.start, _FITTED)
            if len(poles):
                state = evidence.weights((y - run)[:seen], _motions(poles, len(y[:seen])))[: len(y)]
                run += _filtered(np.pad(state, (0, len(y) - len(state))), poles)
            result[part] = run + self.output_mean
        return result

    def _drive(self, trace: Trace, part: slice) -> Array:
        """Before a stretch, the inputs are taken to have stood at their first values."""
        drive = np.full(part.stop - part.start, self.constant)
        for u, mean, b, delay in zip(trace.inputs[:, part], self.input_means, self.b, self.orders.delays, strict=True):
            drive += delayed(np.convolve(u - u[0], b)[: len(u)], delay) + b.sum() * (u[0] - mean)
        return drive


def _filtered(values: Array, poles: Array) -> Array:
    with np.errstate(all="ignore"):
        for pole in poles:
            values = recur(pole if pole.imag else pole.real, values)
    return np.nan_to_num(values.real, nan=1e100).clip(-1e100, 1e100)


def _motions(poles: Array, count: int) -> Array:
    pulse = _filtered(1.0 * (np.arange(count) == 0), poles)
    return np.column_stack([delayed(pulse, age) for age in range(len(poles))])


def _table(trace: Trace, ages: Sequence[range], poles: Array | None = None) -> Array:
    """Columns: a constant, and the output and each input at its ages, less its mean. With `poles` they are filtered by
    those, and cleared of what a stretch's starting state could explain."""
    reach, parts = max(own[-1] for own in ages), []
    signals = np.vstack([np.ones(len(trace)), trace.output, trace.inputs])
    signals[1:] -= signals[1:].mean(axis=1, keepdims=True)
    for part in trace.stretches:
        rows = signals[:, part]
        if poles is not None:
            rows = np.array([_filtered(np.pad(row, (reach, 0), "edge"), poles) for row in rows])
        if (count := rows.shape[1] - reach) > 0:
            taps = [(row, reach - age) for row, own in zip(rows, [range(1), *ages], strict=True) for age in own]
            parts.append(np.array([row[start : start + count] for row, start in taps]).T)
        if poles is not None and len(poles):
            basis = np.linalg.qr(_motions(poles, count))[0]
            parts[-1] -= basis @ (basis.T @ parts[-1])
    return np.concatenate(parts or [np.empty((0, 2))])


def _solve(trace: Trace, orders: Orders, poles: Array | None) -> Arx:
    columns = _table(trace, [range(orders.poles + 1), *orders.ages], poles)
    if len(columns) < 3 * orders.size:
        raise Unfit(f"{len(columns)} usable samples are too few for {orders.size} coefficients. Ask for fewer.")
    y, columns = columns[:, 1], np.delete(columns, 1, axis=1)
    found = evidence.weights(y, columns)
    if poles is None:
        # The means are a steady state only if the log ends about as it starts. Then no constant is needed.
        centred = np.r_[0, evidence.weights(y, columns[:, 1:])]
        found = centred if rms(y - columns @ centred) < rms(y - columns @ found) * (1 + 1 / len(y)) else found
    constant, a, *b = np.split(found, np.cumsum([1, orders.poles, *orders.terms[:-1]]))
    return Arx(orders, np.r_[1, -a], b, trace.inputs.mean(axis=1), float(trace.output.mean()), float(constant[0]))


def _tamed(a: Array) -> Array:
    poles = np.roots(a)
    return poles / np.maximum(np.abs(poles), 1)


def fit_arx(trace: Trace, orders: Orders, to_run: bool, delays: Sequence[range] = ()) -> Arx:
    """`to_run` fits the free run, and else the next sample. `delays` are, for each input, those to choose from."""
    trace = trace.liveliest(_FITTED)
    if not to_run:
        return _solve(trace, _best_delays(trace, orders, delays, None) if delays else orders, None)
    # A slow pole to begin with, since the noise pulls the classical fit's towards the quick.
    poles, tried = np.r_[1 - 10 / (len(trace) + 10), np.zeros(orders.poles)][: orders.poles], []
    for turn in range(10):
        orders = _best_delays(trace, orders, delays, poles) if delays and turn in (1, 3) else orders
        model = _solve(trace, orders, poles)
        tried.append((rms(trace.output - model.simulate(trace)), model))
        if turn > 3 * bool(delays) and abs(tried[-1][0] - tried[-2][0]) <= 1e-4 * tried[-1][0]:
            break
        poles = _tamed(model.a)
    return min(tried, key=lambda entry: entry[0] * (1 if entry[1].is_stable else 1.5))[1]


def _best_delays(trace: Trace, orders: Orders, delays: Sequence[range], poles: Array | None) -> Orders:
    spans = [range(own.start, own[-1] + terms) for own, terms in zip(delays, orders.terms, strict=True)]
    columns = _table(trace, [range(orders.poles + 1), *spans], poles)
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


def choose_orders(trace: Trace, poles: int | None, terms: Sequence[int], delays: Sequence[int], to_run: bool) -> Orders:
    """What is not given: the least that runs free about as well as any."""
    if poles is not None and terms and delays:
        return Orders(poles, tuple(terms), tuple(delays))
    trace, count = trace.liveliest(_SEARCHED), len(trace.inputs)
    counts = (1, 2, 3, 4) if to_run else (1, 2, 3, 4, 6, 10, 16)
    sizes = [(n, m) for n in counts for m in counts if m <= n + 1]
    wanted = dict.fromkeys((n if poles is None else poles, tuple(terms) or (m,) * count) for n, m in sizes)
    latest = max(min(max(part.stop - part.start for part in trace.stretches) // 5, LONGEST_DELAY), 1)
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
        model = fit_arx(earlier, Orders(n, m, orders.delays), to_run, choices)
        error, orders = rms(trace.output - model.simulate(trace, len(earlier))), model.orders
        scores[orders] = (error + 0.005 * trace.output.std()) * (1.25 if to_run else 1.03) ** orders.size
    ranked = sorted(scores, key=scores.__getitem__)
    # A spare pole is apt to follow a drift, and so to spoil the gain.
    rivals = (orders for orders in ranked if scores[orders] < 1.5 * scores[ranked[0]])
    return next((orders for orders in rivals if fit_arx(trace, orders, to_run).settles_in(len(trace))), ranked[0])


def check_seen(trace: Trace, orders: Orders) -> None:
    """The classical fit leaves out each stretch's first samples, and a step among them is lost."""
    columns = _table(trace.liveliest(_FITTED), [range(orders.poles + 1), *orders.ages])
    if len(columns) and not np.ptp(columns[:, orders.poles + 2 :], axis=0).all():
        raise Unfit(
            "too little excitation: an input moves only in the first or last samples, which these delays leave out. "
            "Leave out --poles, --terms or --delay, or log for longer around the step."
        )
