// A furnace from the side. The flames and the damper follow their signals. The stock is only a symbol.

import { h } from "./dom.js";
import { badge, bar, markOn, percent, reading } from "./pieces.js";
import { isFresh, loops, read } from "./rig.js";

const share = (found) => (found.quality === "good" ? percent(found.value, found.range ?? [0, 100]) / 100 : null);

function heater(found, electric, isByHand) {
  const size = share(found);
  const flame = "M0,0 C-13,6 -14,22 0,40 C14,22 13,6 0,0Z";
  const symbol = electric
    ? h("path.element", {
        d: "M-40,0V48l10,14 10,-14 10,14 10,-14 10,14 10,-14 10,14 10,-14V0",
        class: size > 0 && "on",
      })
    : [
        h("path.pipe", { d: "M0,0V48" }),
        h("path.valve", { d: "M-8,8H8L-8,32H8Z", class: size === null ? "unknown" : size > 0 && "on" }),
        h("path.solid", { d: "M-9,40H9V58H-9Z" }),
        size > 0 && h("path.flame", { d: flame, transform: `translate(0,58) scale(${0.25 + 0.75 * Math.sqrt(size)})` }),
      ];
  return [
    h("svg.heater", { viewBox: "-45 0 90 100", class: electric && "electric" }, symbol),
    h("div.firing", h("span", markOn(found.name), reading(found)), isByHand ? badge("MANUAL", "notice") : bar(found)),
  ];
}

/** The middle of the scale is the setpoint, and its ends are 2 % of the setpoint's range away. */
function deviation(value, setpoint) {
  const isKnown = value.quality === "good" && setpoint.quality === "good";
  const [low, high] = setpoint.range ?? value.range ?? [0, 1000];
  const reach = Number(((high - low) / 50).toPrecision(1));
  const error = value.value - setpoint.value;
  const beyond = error < -reach ? "under" : error > reach && "over";
  return [
    h(
      "div.indicator",
      h("div.scale", { class: value.quality }),
      h("span.aim", { key: "aim", style: "left:50%" }),
      isKnown && h("span.pointer", { class: beyond, style: `left:${percent(error, [-reach, reach])}%` }),
      h("small", { style: "left:4%" }, `−${reach}`),
      h("small.middle", { style: "left:50%" }, reading(setpoint)),
      h("small", { style: "left:96%" }, `+${reach}`),
    ),
  ];
}

function flue(pressure, damper) {
  const opening = damper ? share(read(damper)) : null;
  const blade =
    opening !== null && h("path.blade", { d: "M-13,0H13", transform: `translate(0,22) rotate(${-85 * opening})` });
  return h(
    "div.zone.flue",
    h(
      "svg.heater",
      { viewBox: "-45 0 90 100" },
      h("path.stack", { d: "M-20,58V0M20,0V58" }),
      h("path.shaft", { d: "M-15,0H15V59H-15Z" }),
      blade,
    ),
    damper && h("div.firing", h("span", markOn(damper), reading(read(damper))), bar(read(damper))),
    h("div.chamber", pressure && [h("span.name", markOn(pressure), pressure), reading(read(pressure))]),
  );
}

export function furnace({ zones, electric, charge, discharge, pressure, damper }) {
  const byHand = new Set(
    loops()
      .filter((loop) => isFresh() && loop.mode === "manual")
      .map((loop) => loop.output.signal),
  );
  const zone = ({ name, value, setpoint, output }) =>
    h(
      "div.zone",
      output && heater(read(output), electric, byHand.has(output)),
      h(
        "div.chamber",
        h("span.name", markOn(value), name || value),
        reading(read(value)),
        setpoint && deviation(read(value), read(setpoint)),
      ),
    );
  const end = (signal, label) =>
    h(
      "div.end",
      signal && [h("span.name", markOn(signal), label), reading(read(signal))],
      h("i", { "aria-hidden": "true" }),
    );
  const passes = charge || discharge;
  return h(
    "div.furnace",
    { class: passes ? "passing" : "batch" },
    passes && end(charge, "Charge"),
    h("div.zones", (pressure || damper) && flue(pressure, damper), zones.map(zone)),
    passes && end(discharge, "Discharge"),
  );
}
