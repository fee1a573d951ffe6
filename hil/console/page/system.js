// The service's own health: links, timing, groups, the version that runs, and a shadow beside it.

import { command } from "./dialog.js";
import { h } from "./dom.js";
import { arm } from "./header.js";
import { Pages, badge, card, control, facts, measured, nothing, row, table } from "./pieces.js";
import { isFresh, read, rig } from "./rig.js";
import { dateAndTime, duration, isLockStep } from "./spelling.js";

const pages = { links: new Pages("links", 15), groups: new Pages("groups", 15), outputs: new Pages("outputs", 15) };

function links({ devices }) {
  const failedFirst = Object.entries(devices).sort(([, a], [, b]) => !a.fault - !b.fault);
  const [shown, finder] = pages.links.of(failedFirst, ([name, { url }]) => `${name} ${url}`);
  const health = ({ fault, reached }) =>
    !isFresh()
      ? badge("STALE", "bad")
      : fault
        ? [badge("DOWN", "high"), fault]
        : reached
          ? "answering"
          : "not reached yet";
  const rows = shown.map(([name, device]) => row(name, name, device.url, health(device)));
  return card("Links", finder, table(["Device", "Address", "State"], rows));
}

function timing({ scans, missed, time, timing: { period, real_time_priority: isRealTime, ...spread } }) {
  const line = (name, times) =>
    times && row(name, name, ...["p50", "p99", "p99.9", "max"].map((key) => measured(times[key] / 1000, "ms")));
  const rows = [line("Start of the scan", spread.lateness_us), line("Last reply", spread.latency_us)].filter(Boolean);
  return card(
    "Scan timing",
    null,
    facts(
      ["Period", `${duration(period)}, at ${isRealTime ? "real-time" : "ordinary"} priority`],
      ["Scans", `${scans.toLocaleString("en")} in ${duration(Math.floor(time))}`],
      ["Missed", `${missed.toLocaleString("en")} (${((100 * missed) / (scans + missed || 1)).toFixed(3)} %)`],
    ),
    isLockStep()
      ? nothing("In lock-step the plant waits for each scan, so none is late.")
      : table(["After the tick", "Median", "99 %", "99.9 %", "Worst"], rows),
  );
}

function groups(status) {
  const [shown, finder] = pages.groups.of(Object.entries(status.groups), ([name, { state }]) => `${name} ${state}`);
  const line = ([group, { state, trip }]) =>
    row(
      group,
      group,
      !isFresh() ? badge("STALE", "bad") : trip ? [badge("TRIPPED", "critical"), trip] : state,
      h(
        "div.actions",
        control("Arm", () => arm(group), { disabled: state !== "monitoring" }),
        control("Reset", () => command("reset", { group }), { disabled: state !== "tripped" }),
        control("Disarm", () => command("disarm", { group })),
      ),
    );
  return card("Groups", finder, table(null, shown.map(line)));
}

function versions({ version, run }) {
  const { running, applied_by: who, applied_at: at, after_restart: after } = version;
  const restart = after === null ? "the rig file as it is" : `version ${after}`;
  return card(
    "Version",
    null,
    facts(
      ["Running", `version ${running}, ${who ? `applied by ${who}` : "read"} at ${dateAndTime(at)}`],
      ["From", version.from, version.overrides.map((override) => badge(`--set ${override}`))],
      [
        "Rig file",
        version.file_is_applied ? "is what runs" : [badge("NOT APPLIED", "notice"), `${version.file} differs`],
      ],
      ["A restart runs", after === running ? restart : badge(restart, "notice")],
      ["A rollback runs", version.before === null ? "nothing: there is none before" : `version ${version.before}`],
      ["Run", run],
    ),
  );
}

function shadow({ from, seconds, trip, outputs }) {
  const [shown, finder] = pages.outputs.of(Object.entries(outputs), ([name]) => name);
  const keys = ["applied", "asked", "mean_difference", "largest_difference"];
  const line = ([name, found]) => row(name, name, ...keys.map((key) => measured(found[key], read(name).unit)));
  return card(
    "Shadow",
    [finder, control("End shadow", () => command("end-shadow"))],
    facts(["From", from], ["For", duration(seconds)], trip && ["It would trip", badge("TRIP", "high"), trip]),
    table(["Output", "Applied", "Shadow asks", "Mean gap", "Largest gap"], shown.map(line)),
  );
}

export function systemView() {
  const { status } = rig;
  return h(
    "div.columns",
    h("div", links(status), timing(status), Object.keys(status.groups).length > 1 && groups(status)),
    h("div", status.version && versions(status), status.shadow && shadow(status.shadow)),
  );
}
