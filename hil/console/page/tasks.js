// The organization tier: the task, its plan against what happened, and what has been learned.

import { command, confirm, field, numberIn, open, send } from "./dialog.js";
import { grouped, h } from "./dom.js";
import { badge, bar, button, card, control, facts, nothing, percent, reading, row, table } from "./pieces.js";
import { maySteer, read, tier } from "./rig.js";
import { duration, plain } from "./spelling.js";

const UNDER_WAY = ["planning", "waiting", "running", "keeping", "held"];
const rough = (value) => plain(Number(value.toPrecision(3)));
const stateOf = ({ state }) => ({ failed: badge("FAILED", "high"), held: badge("HELD", "notice") })[state] ?? state;

function called({ name, parameters }) {
  const known = tier("tasks").tasks[name]?.parameters ?? {};
  const spelled = ([key, value]) => `${key} ${known[key]?.duration ? duration(value) : plain(value, known[key]?.unit)}`;
  return [name, ...Object.entries(parameters).map(spelled)].join(", ");
}

export function taskLine() {
  const { task } = tier("tasks");
  const running = task?.steps.filter((step) => step.state === "running").map((step) => step.operation);
  return task ? [`${called(task)}: `, stateOf(task), running.length > 0 && ` (${running.join(", ")})`] : "none";
}

/** A row for each coordinator. A step lies where it really was, or else where it is expected. */
function schedule(steps, now) {
  const placed = steps.map((step) => {
    const start = step.began ?? Math.max(step.start, now ?? 0);
    const length = step.took ?? Math.max(step.takes, step.state === "running" ? (now ?? 0) - start : 0);
    return { ...step, start, end: start + length };
  });
  const whole = [0, Math.max(...placed.map((step) => step.end), 1e-3)];
  const block = ({ operation, state, start, end }) => {
    const style = `left:${percent(start, whole)}%;width:${percent(end - start, whole)}%`;
    return h("span", { class: state, style, title: operation }, operation);
  };
  const lane = ([name, own]) => [h("span.name", name), h("div.lane", own.map(block))];
  return h(
    "div.schedule",
    [...grouped(placed, (step) => step.coordinator)].map(lane),
    h("span"),
    h("div.ends", h("small", "0 s"), h("small", duration(whole[1]))),
  );
}

function stepLine({ operation, coordinator, state = "planned", why, takes, took }, index) {
  const progress = state === "running" && bar(read(`${coordinator}.progress`), [0, 1]);
  const times = [takes ? duration(takes) : "", took == null ? progress : duration(took)];
  return row(index, operation, [stateOf({ state }), why && ` ${why}`], ...times);
}

const plan = (steps, now) =>
  steps.length
    ? [schedule(steps, now), table(["Step", "State", "Expected", "Took"], steps.slice(-40).map(stepLine))]
    : nothing("It has no steps.");

/** The plan is shown first, and the task is given from there. */
function propose(name, { description, parameters: known }) {
  const entry = ([key, { unit, range, duration: isTime, default: usual }]) => {
    const spell = (value) => (isTime ? duration(value) : plain(value));
    const hint = range ? `${range.map(spell).join(" to ")} ${isTime ? "" : unit}` : unit;
    return field(key, { name: key, value: usual === null ? "" : isTime ? `${usual} s` : spell(usual) }, hint);
  };
  async function act(fields) {
    const given = Object.entries(fields).map(([key, text]) => [key, known[key].duration ? text : numberIn(text)]);
    const asked = { name, parameters: Object.fromEntries(given) };
    const found = await send("plan", asked);
    const body = () => [
      h("p", `About ${duration(found.takes)}, at a cost of ${rough(found.cost)}.`),
      plan(found.steps),
    ];
    const title = `The plan for ${called({ name, parameters: found.parameters })}`;
    open({ title, wide: true, body, label: "Give the task", act: maySteer() && (() => send("task", asked)) });
  }
  open({
    title: name,
    body: () => [h("p", description), Object.entries(known).map(entry)],
    label: "Show the plan",
    act,
  });
}

function present(task) {
  if (!task) return card("Task", null, nothing("None has been given."));
  const cancel = () =>
    confirm(`Cancel ${task.name}?`, "Its steps stop where they are.", "Cancel the task", "task", { action: "cancel" });
  const actions = [
    control("Resume", () => command("task", { action: "resume" }), { disabled: task.state !== "held" }),
    control("Cancel task", cancel, { disabled: !UNDER_WAY.includes(task.state) }),
  ];
  const { cost, takes, search, cheapest } = task.plan ?? {};
  return card(
    "Task",
    actions,
    facts(
      ["Task", called(task), task.who && `, from ${task.who}`],
      [
        "State",
        stateOf(task),
        task.why && ` ${task.why}`,
        task.replans > 0 && badge(`planned ${task.replans + 1} times`),
      ],
      task.plan && ["Plan", `${duration(takes)}, cost ${rough(cost)}, by ${search}${cheapest ? ": the cheapest" : ""}`],
      ["Cost so far", reading(read("task.cost"))],
    ),
    plan(task.steps, read("task.time").value),
  );
}

export function organization() {
  const { task, tasks, history } = tier("tasks");
  const offer = ([name, known]) =>
    row(
      name,
      name,
      known.description,
      h(
        "div.actions",
        button("Plan", () => propose(name, known), { "aria-label": `Plan ${name}` }),
      ),
    );
  const past = (done) =>
    row(done.number, called(done), [stateOf(done), done.why && ` ${done.why}`], duration(done.time), rough(done.cost));
  const entropy = (name) => [
    name,
    reading({ ...read(name === "sum" ? "entropy" : `entropy.${name}`), unit: "bits", range: [0, 50] }),
  ];
  return [
    present(task),
    card("Tasks", null, table(null, Object.entries(tasks).map(offer))),
    card("Entropy", null, facts(...["organization", "coordination", "execution", "sum"].map(entropy))),
    history.length > 0 &&
      card("Earlier tasks", null, table(["Task", "End", "Took", "Cost"], [...history].reverse().map(past))),
  ];
}

export function coordinators() {
  const line = ([name, { doing, operations, entropy }]) => {
    const total = (key) => Object.values(operations).reduce((sum, operation) => sum + operation[key], 0);
    const progress = doing && bar(read(`${name}.progress`), [0, 1]);
    return row(name, name, [doing ?? "idle", progress], total("runs"), total("failures"), `${entropy.toFixed(2)} bits`);
  };
  const rows = Object.entries(tier("tasks").coordinators).slice(0, 100).map(line);
  return card("Coordinators", null, table(["Name", "Doing", "Runs", "Failures", "Entropy"], rows));
}
