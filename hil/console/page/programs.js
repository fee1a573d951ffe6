// A ramp-and-soak program: how far it has come, and its commands.

import { command, confirm } from "./dialog.js";
import { h } from "./dom.js";
import { badge, card, control, facts, reading, row, table, under } from "./pieces.js";
import { read } from "./rig.js";
import { duration, plain } from "./spelling.js";

export function programLine(name, { state, reason, phase, segment, segments, waiting, failed }) {
  const left = read(`${name}.left`).value;
  return [
    ["held", "aborted"].includes(state) ? badge(state.toUpperCase(), failed ? "high" : "notice") : state,
    reason && ` ${reason}`,
    phase && `, ${phase} in segment ${segment} of ${segments.length}`,
    phase && left !== null && `, at least ${duration(Math.round(left))} left`,
    waiting && badge("waiting to be armed", "notice"),
    phase && read(`${name}.holdback`).value > 0 && badge("holdback", "notice"),
  ];
}

function segmentLine(name, program, { to, rate, time, soak, description }, number) {
  const { segment, phase, skipped, unit, state } = program;
  const left = read(`${name}.soak_left`).value;
  const doing = phase === "soak" && left !== null ? `soak, ${duration(Math.round(left))} left` : (phase ?? state);
  const isDone = number < segment || state === "complete";
  const progress = skipped.includes(number) ? "skipped" : isDone ? "done" : number === segment && h("b", `▸ ${doing}`);
  const ramp = rate ? plain(rate * 3600, `${unit}/h`) : time ? `in ${duration(time)}` : "at once";
  return row(number, number, [plain(to, unit), under(description)], ramp, soak ? duration(soak) : "", progress);
}

export function programCard([name, program]) {
  const { state, segment, segments, setpoint, value, description } = program;
  const isUnderWay = ["running", "held"].includes(state);
  const asks = (label, action, text, disabled) =>
    control(label, () => confirm(`${label} ${name}?`, text, `${label} now`, "program", { name, action }), { disabled });
  const does = (label, action, disabled) => control(label, () => command("program", { name, action }), { disabled });
  return card(
    `Program ${name}`,
    [
      asks("Start", "start", `It will drive ${setpoint} whenever the rig is armed.`, isUnderWay),
      state === "held" ? does("Resume", "resume") : does("Hold", "hold", state !== "running"),
      asks("Skip", "skip", `The rest of segment ${segment} will be left out.`, !isUnderWay),
      asks("Abort", "abort", "An aborted program cannot be resumed.", !isUnderWay),
    ],
    facts(
      description && ["What", description],
      ["State", programLine(name, program)],
      [setpoint, reading(read(setpoint))],
      value && [value, reading(read(value))],
    ),
    table(
      ["", "To", "Ramp", "Soak", "Progress"],
      segments.map((own, index) => segmentLine(name, program, own, index + 1)),
    ),
  );
}
