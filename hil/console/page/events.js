// The log of this run: what happened, and who did it.

import { h } from "./dom.js";
import { Pages, badge, card, row, table } from "./pieces.js";
import { rig } from "./rig.js";
import { dateAndTime, elapsed } from "./spelling.js";

const pages = new Pages("events", 100);
const STANDS_OUT = { trip: "critical", alarm: "medium", refused: "notice", warning: "notice", gap: "notice" };

const line = ({ number, wall, time, kind, text, who }) =>
  row(
    number,
    h("span.whole", dateAndTime(wall)),
    h("span.whole", elapsed(time)),
    badge(kind, STANDS_OUT[kind]),
    text,
    who,
  );

export function eventsView() {
  const [shown, finder] = pages.of([...rig.events].reverse(), ({ kind, text, who }) => `${kind} ${text} ${who}`);
  return card("This run's latest events", finder, table(["When", "Run time", "Kind", "What", "Who"], shown.map(line)));
}
