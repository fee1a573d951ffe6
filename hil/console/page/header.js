// What is always in sight: the state, its commands, who is signed in, and the most urgent thing that is wrong.

import { acknowledge } from "./alarms.js";
import { command, field, open, send } from "./dialog.js";
import { h } from "./dom.js";
import { badge, button, control, figure, mark, nothing, row, table } from "./pieces.js";
import { about, alarms, isFresh, maySteer, read, rig, signalsOf } from "./rig.js";
import { Refusal, ask, useToken } from "./service.js";
import { dateAndTime, elapsed, isLockStep, plain, timeOfDay } from "./spelling.js";
import { whyButton } from "./why.js";

const MOST_LISTED = 8;
const MEANINGS = { armed: "writing outputs", monitoring: "writing nothing", tripped: "reset to go on" };

export function arm(group = null) {
  const outputs = signalsOf("output").filter((name) => !group || about(name).group === group);
  const line = (found) =>
    row(found.name, found.name, `${figure(found)} ${found.unit}`, plain(about(found.name).safe, found.unit));
  const plant = rig.status.mode === "live" ? "the real plant" : "an emulated plant";
  const body = () => [
    h("p", `The controller will start to drive ${plant}. Make sure that it is clear, and ready.`),
    table(["Output", "Now", "Safe value"], outputs.slice(0, MOST_LISTED).map(read).map(line), "It has no outputs."),
    outputs.length > MOST_LISTED && nothing(`And ${outputs.length - MOST_LISTED} more.`),
  ];
  open({ title: `Arm ${group ?? rig.status.rig}?`, body, label: "Arm now", act: () => send("arm", { group }) });
}

export function signIn(refusal) {
  const body = () => [
    field("Token", { name: "token", type: "password" }),
    nothing("hil token add makes one. On the rig's own machine, hil console signs you in."),
  ];
  async function act(fields) {
    const token = fields.token.trim();
    if (!/^[!-~]+$/.test(token)) throw new Refusal("Paste the token alone. It has no spaces or accents.");
    await ask("whoami", { token });
    useToken(token);
  }
  open({ title: "Sign in", body, label: "Sign in", act, refusal, needsNoRig: true });
}

function identity({ rig: name, mode, version, shadow }) {
  return h(
    "div.identity",
    h("h1", name),
    h(
      "a",
      { href: "#system" },
      mode !== "live" && badge(mode === "lock-step" ? "emulated, lock-step" : mode),
      version && `version ${version.running}`,
      version && !version.file_is_applied && badge("file not applied", "notice"),
      shadow && badge("shadow", "notice"),
    ),
  );
}

export function header() {
  const { status, who } = rig;
  const state = isFresh() ? status.state : "unknown";
  const groups = Object.values(status?.groups ?? {});
  const count = (wanted) => groups.filter((group) => group.state === wanted).length;
  const isMixed = isFresh() && count(state) < groups.length;
  const meaning = isMixed ? `${count("armed")} of ${groups.length} groups armed` : (MEANINGS[state] ?? "no live data");
  return h(
    "header.top",
    status ? identity(status) : h("div.identity", h("h1", "hil")),
    h("div.state", { class: state, role: "status" }, h("b", state.toUpperCase()), h("small", meaning)),
    h(
      "div.actions",
      control("Arm", () => arm(), { disabled: !count("monitoring") }),
      control("Reset", () => command("reset"), { disabled: !count("tripped") }),
      // Whatever this page believes of the rig, it can always try to stop it.
      maySteer() && button("Disarm", () => command("disarm"), { class: "disarm", "data-control": true }),
    ),
    h(
      "div.clock",
      isFresh() && [h("b", timeOfDay(status.wall)), isLockStep() && h("small", `run ${elapsed(status.time)}`)],
    ),
    h("div.who", h("b", who?.name), h("small", who?.role === "viewer" ? "view only" : who?.role)),
    who?.name ? button("Sign out", () => useToken(null)) : button("Sign in", () => signIn()),
  );
}

/** It keeps its height whatever it holds, so nothing below it moves when an alarm comes. */
export function banner() {
  const line = (kind, symbol, text, ...actions) =>
    h("div.banner", { class: kind }, symbol, h("p", { role: "alert", title: text }, text), h("div.actions", actions));
  if (!isFresh()) {
    const since = rig.trustedAt ? ` What is hatched is as it was at ${dateAndTime(rig.trustedAt)}.` : "";
    return line("outage", h("b", "NO LIVE DATA"), `${rig.outage ?? "the rig is not scanning"}.${since}`);
  }
  const all = alarms();
  const first = all.find((alarm) => alarm.state === "unacknowledged") ?? all[0];
  const more =
    all.length > 0 && h("a.button", { href: "#alarms" }, all.length === 1 ? "1 alarm" : `${all.length} alarms`);
  if (rig.status.trip) return line("trip", h("b", "FIRST CAUSE"), rig.status.trip, whyButton(null), more);
  if (!first) return line("calm", null, "No alarms");
  const text = first.active ? first.text : `Gone: ${first.text}`;
  const kind = [first.priority, first.state];
  return line(kind, mark(first), text, first.name && whyButton(first.name), acknowledge(first), more);
}
