// The trend whose signals and window the operator chooses.

import { Chart, moment } from "./chart.js";
import { h } from "./dom.js";
import { Pages, button, card, nothing, showing, tag } from "./pieces.js";
import { about, loops, rig, signalsOf } from "./rig.js";
import { duration, isLockStep } from "./spelling.js";

const SPANS = [30, 600, 3600, 8 * 3600, 86400, 7 * 86400, 30 * 86400];
const MOST_PENS = 12;
const chart = new Chart();
const pages = new Pages("a signal to add", 12);
let isChosen = false;

/** The picture's signals, or else those of the first loop, or else the first inputs. */
export function mainSignals() {
  const { furnace, cart } = rig.layout.picture ?? {};
  const [loop] = furnace || cart ? [] : loops();
  const names = furnace
    ? ["value", "setpoint", "output"].flatMap((key) => furnace.zones.slice(0, 4).map((zone) => zone[key]))
    : cart
      ? [cart.position, cart.target, ...cart.poles.map((pole) => pole.angle)]
      : loop?.value
        ? [loop.value.signal, loop.setpoint?.signal, loop.output.signal]
        : signalsOf("input").slice(0, 3);
  return [...new Set(names.filter(Boolean))];
}

export function trendOf(names) {
  [chart.names, isChosen] = [names, true];
  rig.changed();
}

export function noteTrends() {
  if (!isChosen) chart.names = mainSignals();
  chart.history.note(chart.pens);
}

export function trendsView() {
  const [from, to] = chart.window;
  const { span, end, pens } = chart;
  const goes = (label, wide, until, attributes) =>
    button(
      label,
      showing(() => chart.show(wide, until)),
      attributes,
    );
  const zoom = (label, factor, name) =>
    goes(label, span * factor, end && end + (span * (factor - 1)) / 2, { "aria-label": name });
  const spans = SPANS.filter((wide) => wide >= 20 * rig.status.timing.period && !(isLockStep() && wide > 7 * 86400));
  const tools = h(
    "div.tools",
    h(
      "div.modes",
      spans.map((wide) => goes(duration(wide), wide, end, { "aria-pressed": String(wide === span) })),
    ),
    h(
      "div.modes",
      goes("‹", span, to - span / 2, { "aria-label": "Earlier" }),
      zoom("−", 2, "Zoom out"),
      zoom("+", 0.5, "Zoom in"),
      goes("›", span, to + span / 2, { "aria-label": "Later", disabled: end === null }),
      goes("Now", span, null, { "aria-pressed": String(end === null) }),
    ),
    h("span.quiet", chart.pointedAt === null ? `${moment(from)} to ${moment(to)}` : `At ${moment(chart.pointedAt)}`),
    end !== null && tag("PAST", "notice"),
  );
  const others = Object.keys(rig.status.signals).filter((name) => !pens.includes(name));
  const [offered, finder] = pages.of(others, (name) => `${name} ${about(name).description ?? ""}`);
  const offer = (name) => button(name, () => trendOf([...pens, name]), { disabled: pens.length >= MOST_PENS });
  const remove = (name) => trendOf(pens.filter((other) => other !== name));
  return [
    h(
      "section.card.trend",
      tools,
      pens.length ? chart.view({ ticks: 8, zooms: true, remove }) : nothing("Add a signal."),
    ),
    card("Add a signal", finder, h("div.tools", offered.map(offer))),
  ];
}
