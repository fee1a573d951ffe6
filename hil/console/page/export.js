// A trend's signals and window as CSV, with every scan. The record is kept by the run, so each run is one file.

import { open } from "./dialog.js";
import { h } from "./dom.js";
import { button, nothing, row, table } from "./pieces.js";
import { rig } from "./rig.js";
import { Refusal, ask, request } from "./service.js";
import { dateAndTime, isLockStep } from "./spelling.js";

// About the rows that a spreadsheet has. The browser holds the whole file until it is saved.
const MOST_SCANS = 1_000_000;
const SAVED_WITHIN = 60; // s

/** The runs that the window shows, each with its part in its own seconds. */
async function partsOf([from, to]) {
  const { rig: name, mode, run: present } = rig.status;
  if (isLockStep()) return [{ run: present, from: Math.max(from, 0), to, period: rig.status.timing.period }];
  return (await ask("runs")).runs
    .filter((run) => run.rig === name && run.mode === mode && run.scans > 0)
    .map((run) => ({ ...run, started: Date.parse(run.started) / 1000 }))
    .map(({ run, started, duration, scans }) => ({
      run,
      started,
      from: Math.max(from - started, 0),
      to: Math.min(to - started, run === present ? Infinity : duration),
      period: duration / scans,
    }))
    .filter((part) => part.from < part.to);
}

async function download(names, { run, from, to, period }) {
  if ((to - from) / period > MOST_SCANS) {
    throw new Refusal(`That is over ${MOST_SCANS.toLocaleString("en")} scans. Zoom in, or use hil export ${run}.`);
  }
  const query = new URLSearchParams({ run, from, to, utc: !isLockStep() });
  for (const name of names) query.append("signal", name);
  // A plain link could not send the token.
  const href = URL.createObjectURL(await (await request(`export?${query}`)).blob());
  Object.assign(document.createElement("a"), { href, download: `${run}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), SAVED_WITHIN * 1000);
}

const refused = (error) =>
  open({ title: "Not exported", refusal: error instanceof Refusal ? error.message : "The service did not answer." });

async function exportTrend(names, window) {
  const parts = await partsOf(window);
  if (!parts.length) throw new Refusal("Nothing was recorded in this time.");
  if (parts.length === 1) return download(names, parts[0]);
  const line = (part) =>
    row(
      part.run,
      `${dateAndTime(part.started + part.from)} to ${dateAndTime(part.started + part.to)}`,
      h(
        "div.actions",
        button("Save", () => download(names, part).catch(refused), { "aria-label": `Save ${part.run}` }),
      ),
    );
  const body = () => [
    nothing("The rig was started again in this time. Each run is a file."),
    table(null, parts.map(line)),
  ];
  open({ title: "Export", body });
}

export const exportButton = (names, window) =>
  button("Export", () => exportTrend(names, window).catch(refused), { disabled: !names.length });
