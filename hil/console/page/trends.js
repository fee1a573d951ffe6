// The trend whose signals and window the operator chooses.

import { Chart, moment } from "./chart.js";
import { h } from "./dom.js";
import { exportButton } from "./export.js";
import { Pages, badge, button, card, nothing, showing } from "./pieces.js";
import { about, described, mainLoops, rig, signalsOf } from "./rig.js";
import { duration, isLockStep } from "./spelling.js";

const SPANS = [30, 600, 3600, 8 * 3600, 86400, 7 * 86400, 30 * 86400];
const MOST_PENS = 12;
const chart = new Chart();
const pages = new Pages("a signal to add", 12);
let isChosen = false;

function pictured({ furnace, cart }) {
  if (cart) return [cart.position, cart.target, ...cart.poles.map((pole) => pole.angle)];
  return ["value", "setpoint", "output"].flatMap((key) => furnace.zones.slice(0, 4).map((zone) => zone[key]));
}

/** Of the first output's loop, and of the masters above it. */
function controlled() {
  const all = mainLoops();
  const chain = all.slice(0, all.findIndex((loop) => about(loop.output.signal).kind === "output") + 1);
  if (!chain[0]?.value) return null;
  return [...chain.flatMap((loop) => [loop.value?.signal, loop.setpoint?.signal]), chain.at(-1).output.signal];
}

export function mainSignals() {
  const { picture } = rig.layout;
  const names = picture ? pictured(picture) : (controlled() ?? signalsOf("input").slice(0, 3));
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
    end !== null && badge("PAST", "notice"),
    exportButton(pens, [from, to]),
  );
  const others = Object.keys(rig.status.signals).filter((name) => !pens.includes(name));
  const [offered, finder] = pages.of(others, described);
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
