// A trend: one strip for each unit, over one axis of time. Each line is the band from its lows to its highs.

import { grouped, h } from "./dom.js";
import { History, present } from "./history.js";
import { percent, reading, showing } from "./pieces.js";
import { about, entry, isFresh, loops, read, rig } from "./rig.js";
import { clamp, dateAndTime, day, elapsed, isLockStep, plain, timeOfDay } from "./spelling.js";

const LONGEST = 62 * 86400;
const STEPS = [0.002, 0.01, 0.05, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 900, 1800, 3600, 7200, 21600, 43200, 86400];
const COLOURS = 6;

export const moment = (time) => (isLockStep() ? elapsed(Math.max(time, 0)) : dateAndTime(time));

function multiples(step, low, high, shift = 0) {
  const first = Math.ceil((low + shift) / step);
  const count = clamp(Math.floor((high + shift) / step) - first + 1, 0, 20);
  return Array.from({ length: count }, (_, index) => (first + index) * step - shift);
}

function timeTicks(from, to, most) {
  const step = STEPS.find((size) => (to - from) / size <= most) ?? 86400 * Math.ceil((to - from) / 86400 / most);
  const zone = isLockStep() ? 0 : -60 * new Date(to * 1000).getTimezoneOffset();
  const label = (time) => {
    const milliseconds = Math.round(time * 1000);
    const fraction = step < 1 ? `.${String(milliseconds % 1000).padStart(3, "0")}` : "";
    if (isLockStep()) return elapsed(milliseconds / 1000) + fraction;
    return step >= 86400 ? day(time) : timeOfDay(milliseconds / 1000).slice(0, step >= 60 ? 5 : 8) + fraction;
  };
  return multiples(step, Math.max(from, 0), to, zone).map((time) => [percent(time, [from, to]), label(time)]);
}

/** Round ends, so that the scale seldom moves, and at least 1 % of the range, so that noise looks like noise. */
function scale(pens) {
  const good = pens.flatMap((pen) => pen.points).filter(([, low]) => low !== null);
  if (!good.length) return { range: [0, 1], levels: [] };
  const low = good.reduce((least, point) => Math.min(least, point[1]), Infinity);
  const high = good.reduce((most, point) => Math.max(most, point[2]), -Infinity);
  const whole = pens.find((pen) => pen.range)?.range;
  const size = Math.max(high - low, whole ? (whole[1] - whole[0]) / 100 : Math.abs(high) / 1000) || 1;
  const power = 10 ** Math.floor(Math.log10(size / 4));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= size / 4);
  const spare = (size - (high - low)) / 2;
  const notch = step / 4;
  const range = [(Math.floor((low - spare) / notch) - 1) * notch, (Math.ceil((high + spare) / notch) + 1) * notch];
  return { range, levels: multiples(step, ...range) };
}

/** The stretches of good points, and the [from, to] of those between them. */
function split(points) {
  const [runs, gaps] = [[[]], []];
  for (const point of points) {
    if (point[1] !== null) {
      if (gaps.at(-1)?.length === 1) gaps.at(-1).push(point[0]);
      runs.at(-1).push(point);
    } else if (runs.at(-1).length) {
      if (!point[3]) gaps.push([runs.at(-1).at(-1)[0]]);
      runs.push([]);
    }
  }
  return { runs: runs.filter((run) => run.length), gaps };
}

export class Chart {
  names = [];
  span = null;
  /** null while it follows the present. */
  end = null;
  history = new History();
  #cursor = null;
  #anchor = null;

  get window() {
    this.span ??= rig.status.timing.period < 0.02 ? 30 : rig.status.timing.period < 1 ? 600 : 3600;
    const to = this.end ?? present();
    return [to - this.span, to];
  }

  get pens() {
    return this.names.filter((name) => entry(rig.status.signals, name));
  }

  show(span, end) {
    this.span = clamp(span, 20 * rig.status.timing.period, LONGEST);
    this.end = end === null || end >= present() ? null : Math.max(end, Math.min(this.span, present()));
  }

  /** With `remove`, each name in a legend is a button that takes its line away. */
  view({ ticks, zooms, remove }) {
    const [from, to] = this.window;
    this.history.want(this.pens, this.span, this.end);
    const times = timeTicks(from, to, ticks);
    const strips = [...grouped(this.#styled(from, to), (pen) => pen.unit)];
    return h(
      "div.chart",
      strips.map(([unit, pens]) => [this.#legend(pens, remove), this.#strip(unit, pens, times, zooms)]),
      h(
        "div.times",
        times.filter(([at]) => at > 3 && at < 96).map(([at, text]) => h("small", { style: `left:${at}%` }, text)),
      ),
      this.history.trouble && h("small.trouble", `The record cannot be read: ${this.history.trouble}`),
    );
  }

  /** When the cursor is on it. */
  get pointedAt() {
    return this.#cursor === null ? null : this.window[0] + this.#cursor * this.span;
  }

  /** A loop's setpoint, dashed, and its output take the colour of its value. */
  #styled(from, to) {
    const names = this.pens;
    const [leaders, aims, units] = [new Map(), new Set(), new Map()];
    for (const { value, setpoint, output } of loops()) {
      // Within a cascade, only the loops know a signal's unit.
      for (const gauge of [setpoint, output]) if (names.includes(gauge?.signal)) units.set(gauge.signal, gauge.unit);
      if (!names.includes(value?.signal)) continue;
      aims.add(setpoint?.signal);
      leaders.set(setpoint?.signal, value.signal);
      if (output.unit !== value.unit) leaders.set(output.signal, value.signal);
    }
    const own = names.filter((name) => !leaders.has(name));
    return names.map((name) => {
      const points = this.history.points(name);
      const inside = (index) => !(points[index + 1]?.[0] < from) && !(points[index - 1]?.[0] > to);
      const colour = Math.max(own.indexOf(leaders.get(name) ?? name), 0) % COLOURS;
      const style = [`pen${colour}`, (about(name).kind === "setpoint" || aims.has(name)) && "dashed"];
      const found = read(name);
      return {
        ...found,
        unit: found.unit || (units.get(name) ?? ""),
        style,
        points: points.filter((_, index) => inside(index)),
      };
    });
  }

  #legend(pens, remove) {
    const time = this.pointedAt;
    const item = (pen) => {
      const point = time !== null && time <= pen.points.at(-1)?.[0] && pen.points.findLast(([at]) => at <= time);
      const past = point && point[1] !== null && { ...pen, quality: "good", value: (point[1] + point[2]) / 2 };
      const shown = time === null ? pen : past || { ...pen, quality: "none" };
      const parts = [h("i", { class: pen.style }), pen.name, reading(shown)];
      if (!remove) return h("span", parts);
      return h(
        "button",
        { key: pen.name, "aria-label": `Remove ${pen.name}`, onclick: () => remove(pen.name) },
        parts,
        "×",
      );
    };
    return h("div.legend", pens.filter((pen) => remove || !pen.style[1] || pens.length < 3).map(item));
  }

  #strip(unit, pens, times, zooms) {
    const [from, to] = this.window;
    const { range, levels } = scale(pens);
    const x = (time) => clamp((100 * (time - from)) / (to - from), -1000, 1100).toFixed(2);
    const y = (level) => (100 - percent(level, range)).toFixed(2);
    const edge = (run, side) => run.map((point) => `${x(point[0])},${y(point[side])}`);
    const drawn = pens.map((pen) => ({ ...pen, ...split(pen.points) }));
    const lines = ({ name, runs, style }) => [
      h("path.band", { class: style, d: runs.map((run) => `M${edge(run, 1)},${edge(run, 2).reverse()}Z`).join("") }),
      h("path.pen", {
        class: style,
        "data-pen": name,
        d: runs.map((run) => `M${run.map(([at, low, high]) => `${x(at)},${y((low + high) / 2)}`)}h0`).join(""),
      }),
    ];
    const stretch = (kind, ends) => {
      const [left, right] = ends.map((end) => percent(end, [from, to])).sort((a, b) => a - b);
      return h("div", { class: kind, style: `left:${left}%;right:${100 - right}%` });
    };
    const gaps = drawn.flatMap((pen) => pen.gaps.slice(-40)).map(([start, end = to]) => stretch("gap", [start, end]));
    const grid = [...levels.map((level) => `M0,${y(level)}H100`), ...times.map(([at]) => `M${at},0V100`)].join("");
    const [anchor, cursor] = [this.#anchor, this.#cursor].map((share) => share !== null && from + share * this.span);
    return h(
      "div.strip",
      { key: unit, ...(zooms && this.#gestures()) },
      levels.map((level) => y(level) > 3 && y(level) < 97 && h("small", { style: `top:${y(level)}%` }, plain(level))),
      gaps,
      h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, h("path.grid", { d: grid }), drawn.map(lines)),
      cursor !== false && stretch("cursor", [anchor === false ? cursor : anchor, cursor]),
      !isFresh() && h("div.halted", h("b", "NOT LIVE")),
    );
  }

  /** Dragging across a stretch zooms to it. */
  #gestures() {
    const share = ({ clientX, currentTarget }) => {
      const { left, width } = currentTarget.getBoundingClientRect();
      return clamp((clientX - left) / width, 0, 1);
    };
    return {
      onpointerdown: showing((event) => {
        event.currentTarget.setPointerCapture(event.pointerId);
        this.#anchor = this.#cursor = share(event);
      }),
      onpointermove: showing((event) => (this.#cursor = share(event))),
      onpointerup: showing((event) => {
        const [first, last] = [this.#anchor ?? share(event), share(event)].sort((a, b) => a - b);
        if (last - first > 0.02) this.show((last - first) * this.span, this.window[0] + last * this.span);
        this.#anchor = null;
      }),
      onpointerleave: showing(() => (this.#anchor = this.#cursor = null)),
    };
  }
}
