// The list of alarms, with acknowledging and shelving.

import { command, field, open, send } from "./dialog.js";
import { h } from "./dom.js";
import { Pages, badge, card, control, mark, nothing, row, table } from "./pieces.js";
import { alarms, isFresh, rig, tier } from "./rig.js";
import { ago, duration } from "./spelling.js";
import { whyButton } from "./why.js";

const pages = new Pages("alarms", 50);
const STATES = { unacknowledged: "NEW", acknowledged: "acknowledged", returned: "gone, not acknowledged" };
const awaitsAck = (alarm) => ["unacknowledged", "returned"].includes(alarm.state);

// The key ties the button to its alarm, so a press never lands on one that has just taken its place.
export const acknowledge = (alarm) =>
  control("Acknowledge", () => command("ack", { alarm: alarm.name }), {
    key: `ack ${alarm.name}`,
    disabled: !awaitsAck(alarm),
  });

function shelve({ name, text, longest_shelf: longest }) {
  const body = () => [
    h("p", text),
    field("For", { name: "duration", value: duration(Math.min(longest, 3600)) }, `at most ${duration(longest)}`),
    field("Reason", { name: "reason" }),
  ];
  open({ title: `Shelve ${name}`, body, label: "Shelve", act: (fields) => send("shelve", { alarm: name, ...fields }) });
}

const line = (alarm) =>
  row(
    alarm.name ?? alarm.text,
    h("span.whole", mark(alarm), alarm.priority),
    [
      h("span", { class: alarm.state === "unacknowledged" && "strong" }, alarm.text),
      alarm.first_out && badge("first out"),
      alarm.count > 1 && badge(`${alarm.count} times`),
    ],
    STATES[alarm.state] ?? alarm.state,
    alarm.name && h("span.whole", alarm.since === null ? "before this run" : ago(alarm.since)),
    alarm.name &&
      h(
        "div.actions",
        whyButton(alarm.name),
        acknowledge(alarm),
        control("Shelve", () => shelve(alarm), { disabled: !alarm.longest_shelf }),
      ),
  );

const shelf = ({ name, active, until, reason }) =>
  row(
    name,
    name,
    active ? "active" : "not active",
    duration(Math.max(Math.round(until - rig.status.time), 0)),
    reason,
    h(
      "div.actions",
      control("Unshelve", () => command("unshelve", { alarm: name })),
    ),
  );

export function alarmsView() {
  const all = alarms();
  const { shelved = [], suppressed = [] } = tier("alarms") ?? {};
  const [shown, finder] = pages.of(all, (alarm) => `${alarm.name} ${alarm.text} ${alarm.priority}`);
  const everything = control("Acknowledge all", () => command("ack", { alarm: null }), {
    disabled: !all.some(awaitsAck),
  });
  const none = isFresh() ? "None." : "Not known.";
  return [
    card("Alarms", [finder, everything], table(["Priority", "What", "State", "Since", ""], shown.map(line), none)),
    card("Shelved", null, table(["Alarm", "Now", "Returns in", "Reason", ""], shelved.map(shelf))),
    card("Suppressed by the rig file", null, nothing(suppressed.join(", ") || "None.")),
  ];
}
