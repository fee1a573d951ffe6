// Every loop, and every setpoint and signal, a page at a time.

import { h } from "./dom.js";
import { faceplate, setpointEntry } from "./faceplate.js";
import { Pages, badge, bar, button, card, markOn, nothing, reading, row, showing, table } from "./pieces.js";
import { about, alarmOn, described, holderOf, loops, read, rig, signalsOf } from "./rig.js";
import { plain } from "./spelling.js";
import { trendOf } from "./trends.js";
import { whyButton } from "./why.js";

const pages = {
  loops: new Pages("loops", 20),
  setpoints: new Pages("setpoints", 20),
  signals: new Pages("signals", 40),
};
let onlyAbnormal = false;

export function isAbnormal(loop) {
  const signals = [loop.value?.signal, loop.output.signal].filter(Boolean);
  return loop.mode !== loop.normal || signals.some((name) => read(name).quality === "bad" || alarmOn(name));
}

function setpointLine(name) {
  const { range, unit } = read(name);
  const holder = holderOf(name);
  const what = [about(name).description, holder && badge(`held by ${holder}`)];
  return row(name, name, setpointEntry(name), range && `${plain(range[0])} to ${plain(range[1], unit)}`, what);
}

export function loopsView() {
  const all = loops().filter((loop) => !onlyAbnormal || isAbnormal(loop));
  const [plates, finder] = pages.loops.of(all, (loop) => `${loop.name} ${loop.value?.signal} ${loop.description}`);
  const toggle = showing(() => (onlyAbnormal = !onlyAbnormal));
  return card(
    "Loops",
    [finder, button("Abnormal only", toggle, { "aria-pressed": String(onlyAbnormal) })],
    plates.length ? h("div.faceplates", plates.map(faceplate)) : nothing("None."),
  );
}

export function setpointsView() {
  const [names, finder] = pages.setpoints.of(signalsOf("setpoint"), described);
  return card("Setpoints", finder, table(["Name", "Value", "Range", "What"], names.map(setpointLine)));
}

function signalLine(name) {
  const found = read(name);
  const trend = h("a.button", { href: "#trends", onclick: () => trendOf([name]) }, "Trend");
  const actions = h("div.actions", trend, !name.startsWith("plant.") && whyButton(name));
  const { kind, description } = about(name);
  return row(name, [markOn(name), name], kind, description, found.range && bar(found), reading(found), actions);
}

export function signalsView() {
  const [names, finder] = pages.signals.of(Object.keys(rig.status.signals), described);
  return card("Signals", finder, table(["Name", "Kind", "What", "", "Value", ""], names.map(signalLine)));
}
