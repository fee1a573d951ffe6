// The three tiers at work. Organization is on the left, and coordination and execution are beside it.

import { command } from "./dialog.js";
import { h } from "./dom.js";
import { isAbnormal } from "./loops.js";
import { Pages, badge, card, control, facts, reading, row, table, under } from "./pieces.js";
import { programCard } from "./programs.js";
import { isFresh, loops, read, rig, tier } from "./rig.js";
import { ago } from "./spelling.js";
import { coordinators, organization } from "./tasks.js";
import { whyButton } from "./why.js";

const MOST_ROWS = 20;
const pages = { fallbacks: new Pages("fallbacks", 10), retuning: new Pages("loops", 10) };
const asking = (name) => h("div.actions", whyButton(name));

function rules({ count, holding_count: holdingCount, holding, facts: concluded, held, blind, restless, recent }) {
  const rule = ({ name, description, when, readings, does, since }) =>
    row(
      name,
      [name, under(description)],
      [when, under(readings), under(does.join("; "))],
      since !== null && ago(since),
      asking(name),
    );
  const fact = ({ name, known, certainty }) =>
    known ? badge(`${name} ${Math.round(100 * certainty)} %`) : badge(`${name} BAD`, "bad");
  const firing = ({ time, text }, index) => row(index, h("span.whole", ago(time)), text);
  return card(
    "Rules",
    h("span.quiet", `${holdingCount} of ${count} hold`),
    table(["Rule", "Because", "Since", ""], holding.map(rule), "None holds."),
    facts(
      concluded.length > 0 && ["Concluded", concluded.map(fact)],
      held.length > 0 && ["Held by rules", held.map(({ name, rule: by }) => `${name} (${by})`).join(", ")],
      blind.length > 0 && ["Cannot be judged", blind.map((name) => badge(name, "bad"))],
      restless.length > 0 && ["Restless", restless.map((name) => badge(name, "notice"))],
    ),
    recent.length > 0 && table(["Lately", ""], recent.slice(0, MOST_ROWS).map(firing)),
  );
}

function fallbacks(all) {
  const [shown, finder] = pages.fallbacks.of(Object.entries(all), ([name, { use }]) => `${name} ${use}`);
  const line = ([name, fallback]) => {
    const { use, reason } = fallback;
    const other = use === "primary" ? "backup" : "primary";
    const change = control(`Use ${other}`, () => command("fallback", { name, use: other }));
    const state = [use === "backup" ? badge("BACKUP", "notice") : use, under(fallback[use]), under(reason)];
    return row(name, name, state, h("div.actions", change));
  };
  return card("Fallbacks", finder, table(null, shown.map(line)));
}

function retuning(all) {
  const [shown, finder] = pages.retuning.of(Object.entries(all), ([, { loop, state }]) => `${loop} ${state}`);
  const line = ([name, { loop, state, kp, ti, recent }]) =>
    row(name, [loop, under(recent[0]?.text)], state, reading(read(kp)), reading({ ...read(ti), unit: "s" }));
  return card("Retuning", finder, table(["Loop", "Seen as", "kp", "ti"], shown.map(line)));
}

function execution() {
  const all = loops();
  const abnormal = all.filter(isAbnormal);
  const line = ({ name, mode, normal }) => {
    const rule = tier("rule_modes")?.[name]?.rule;
    const what =
      mode === normal ? "a bad value or an alarm" : [badge(mode.toUpperCase(), "notice"), rule && `by rule ${rule}`];
    return row(name, name, what, asking(name));
  };
  const link = h("a.button", { href: "#loops" }, `All ${all.length}`);
  return card(
    "Loops",
    link,
    table(null, abnormal.slice(0, MOST_ROWS).map(line), isFresh() ? "Each is in its normal mode." : "Not known."),
  );
}

export function tiersView() {
  const failed = Object.keys(rig.status.tiers).filter((name) => tier(name) === null);
  const coordination = [
    ...Object.entries(tier("programs") ?? {}).map(programCard),
    tier("rules") && rules(tier("rules")),
    tier("tasks") && coordinators(),
    tier("fallbacks") && fallbacks(tier("fallbacks")),
    tier("retuning") && retuning(tier("retuning")),
  ].filter(Boolean);
  return [
    failed.length > 0 && h("p.refusal", `Out of service: ${failed.join(", ")}. See the alarms.`),
    h(
      "div.columns",
      tier("tasks") && h("div", { key: "organization" }, h("h3", "Organization"), organization()),
      h("div", coordination.length > 0 && [h("h3", "Coordination"), coordination], h("h3", "Execution"), execution()),
    ),
  ];
}
