// The rig at a glance: its picture, its main trend, what the upper tiers are doing, and its main loops.

import { cartFrame } from "./cart.js";
import { Chart } from "./chart.js";
import { h } from "./dom.js";
import { faceplate } from "./faceplate.js";
import { furnace } from "./furnace.js";
import { isAbnormal } from "./loops.js";
import { badge, markOn, reading } from "./pieces.js";
import { programLine } from "./programs.js";
import { about, isFresh, loops, mainLoops, read, rig, tier } from "./rig.js";
import { duration } from "./spelling.js";
import { taskLine } from "./tasks.js";
import { mainSignals } from "./trends.js";

const MOST_LOOPS = 10;
const chart = new Chart();

export function noteOverview() {
  chart.names = mainSignals();
  chart.history.note(chart.pens);
}

function picture(shown) {
  const beside = (name) =>
    h("div", { title: about(name).description }, h("span.name", markOn(name), name), reading(read(name)));
  return h(
    "section.card.picture",
    shown.furnace ? furnace(shown.furnace) : cartFrame(shown.cart),
    h("div.readings", shown.readings.map(beside)),
  );
}

function doings(all) {
  const abnormal = all.filter(isAbnormal).length;
  const backups = Object.values(tier("fallbacks") ?? {}).filter((fallback) => fallback.use === "backup").length;
  const holding = tier("rules")?.holding.map((rule) => rule.name);
  const item = (href, name, ...text) =>
    h("a", { href }, h("span.name", name), h("span", isFresh() ? text : "not known"));
  const programs = Object.entries(tier("programs") ?? {});
  const underWay = programs.find(([, { state }]) => ["running", "held"].includes(state));
  const program = underWay ?? programs.find(([, { state }]) => state !== "idle");
  return h(
    "div.doings",
    tier("tasks") && item("#tiers", "Task", taskLine()),
    programs.length > 0 && item("#tiers", "Program", program ? [`${program[0]}: `, programLine(...program)] : "none"),
    holding && item("#tiers", "Rules", holding.join(", ") || "none holds"),
    tier("fallbacks") && item("#tiers", "Fallbacks", backups ? badge(`${backups} on backup`, "notice") : "on primary"),
    item(
      "#loops",
      "Loops",
      abnormal ? badge(`${abnormal} of ${all.length} abnormal`, "notice") : `${all.length}, none abnormal`,
    ),
  );
}

export function overview() {
  const main = mainLoops().slice(0, MOST_LOOPS);
  const trend = chart.view({ ticks: rig.layout.picture ? 5 : 8 });
  return h(
    "div.overview",
    { class: main.length <= 2 && "few" },
    h(
      "div.scene",
      rig.layout.picture && picture(rig.layout.picture),
      h("section.card.glance", h("a.name", { href: "#trends" }, `The last ${duration(chart.span)}`), trend),
    ),
    doings(loops()),
    h("div.faceplates", main.map(faceplate)),
  );
}
