// One loop: its value against its setpoint, its output and its mode.

import { askNumber, command, send } from "./dialog.js";
import { h } from "./dom.js";
import { badge, bar, control, markOn, percent, reading } from "./pieces.js";
import { about, holderOf, isFresh, maySteer, read, rig, slavesOf, tier } from "./rig.js";
import { plain } from "./spelling.js";
import { trendOf } from "./trends.js";

const MODES = { manual: "Manual", auto: "Auto", cascade: "Cascade" };

function gauge({ signal, fixed, unit, range }) {
  const isFixed = !signal && fixed !== undefined && isFresh();
  return { ...read(signal), unit, range, ...(isFixed && { value: fixed, quality: "good" }) };
}

/** A value in a box can be changed, and any other cannot. */
function adjustable(found, label, change) {
  if (!maySteer() || !change) return h("span.fixed", reading(found));
  return control(reading(found), change, { key: label, class: "entry", "aria-label": label });
}

function changeOf(name) {
  const act = (value) => send("set", { name, value });
  return name && !holderOf(name) && (() => askNumber(`Set ${name}`, read(name), about(name).description, act));
}

export const setpointEntry = (name) => adjustable(read(name), `Set ${name}`, changeOf(name));

/** A pointer on a scale, with the setpoint as a mark, and shading beyond the limits of alarms and interlocks. */
function indicator(value, setpoint) {
  const limits = about(value.name).limits ?? [];
  const aimed = setpoint?.unit === value.unit && setpoint.range;
  const ends = [...(aimed || value.range || []), ...limits.flatMap(Object.values)];
  const [low, high] = [Math.min(...ends), Math.max(...ends)];
  if (!(low < high)) return h("div.indicator");
  const range = [low - 0.06 * (high - low), high + 0.06 * (high - low)];
  const at = (level) => `left:${percent(level, range)}%`;
  const shade = ({ above = range[0], below = range[1] }) => `${at(above)};right:${100 - percent(below, range)}%`;
  const beyond = value.value < range[0] ? "under" : value.value > range[1] && "over";
  return h(
    "div.indicator",
    h(
      "div.scale",
      { class: value.quality },
      limits.map((limit) => h("i", { style: shade(limit) })),
    ),
    setpoint?.quality === "good" && h("span.aim", { key: "aim", style: at(setpoint.value) }),
    value.quality === "good" && h("span.pointer", { key: "pointer", class: beyond, style: at(value.value) }),
    [low, high].map((end) => h("small", { style: at(end) }, plain(end))),
  );
}

/** A master whose cascade is open controls nothing, and follows its slave's setpoint. */
function modeBadge(loop) {
  if (!isFresh()) return badge("?");
  const slaves = slavesOf(loop).map((name) => tier("loops")[name]);
  const isOpen = slaves.length > 0 && slaves.every((slave) => slave.mode !== "cascade");
  if (isOpen && loop.mode !== "manual") return badge("TRACKING", "notice");
  return badge(loop.mode.toUpperCase(), loop.mode !== loop.normal && "notice");
}

export function faceplate(loop) {
  const { name, mode } = loop;
  const [value, setpoint, output] = [loop.value, loop.setpoint, loop.output].map((shown) => shown && gauge(shown));
  const isArmed = loop.groups.some((group) => rig.status.groups[group]?.state === "armed");
  const give = (key, found) => () =>
    askNumber(`Set the ${key} of ${name}`, found, "", (level) => send("mode", { loop: name, [key]: level }));
  const isLocal = loop.modes.includes("cascade") && mode !== "cascade";
  const aim = isLocal ? mode === "auto" && give("setpoint", setpoint) : changeOf(loop.adjusts);
  const holder = holderOf(loop.adjusts);
  const choice = (other) =>
    control(MODES[other], () => other === mode || command("mode", { loop: name, mode: other }), {
      "aria-pressed": String(isFresh() && other === mode),
    });
  const main = value ?? output;
  const pens = [value, setpoint, output].map((found) => found?.name).filter(Boolean);
  return h(
    "section.faceplate",
    { key: name, "data-loop": name, "aria-label": name },
    h(
      "header",
      h("a", { href: "#trends", title: `Trend ${name}. ${loop.description}`, onclick: () => trendOf(pens) }, name),
      modeBadge(loop),
    ),
    h("div.value", h("span.name", markOn(main.name), value ? value.name : "its output"), reading(main)),
    indicator(main, value && setpoint),
    h(
      "div.line",
      setpoint && [
        h("span.name", "Setpoint", holder && h("small", holder)),
        adjustable(setpoint, `Set the setpoint of ${name}`, aim),
      ],
    ),
    h(
      "div.line",
      h("span.name", h("span", markOn(output.name), "Output"), output.range && bar(output)),
      adjustable(output, `Set the output of ${name}`, mode === "manual" && isArmed && give("output", output)),
    ),
    maySteer() && h("div.modes", loop.modes.map(choice)),
  );
}
