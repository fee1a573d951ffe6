// What the views are made of.

import { h } from "./dom.js";
import { PRIORITIES, alarmOn, isFresh, maySteer, rig } from "./rig.js";
import { clamp, number } from "./spelling.js";

const FEW = 5;

export const percent = (value, [low, high]) => clamp((100 * (value - low)) / (high - low || 1), 0, 100);

/** A word stands in the place of a number that cannot be trusted. */
export const figure = ({ value, quality, range, unit }) =>
  quality === "good" ? number(value, range, unit) : quality.toUpperCase();

export const reading = (found) =>
  h("span.reading", { class: found.quality, "data-signal": found.name }, h("b", figure(found)), h("small", found.unit));

/** For a number of the status that is no signal. */
export const measured = (value, unit = "") =>
  reading({ value, unit, quality: !isFresh() ? "stale" : value == null ? "bad" : "good" });

/** Each priority has a shape and a number as well as a colour. */
export const mark = (alarm) =>
  alarm &&
  h(
    "span.mark",
    { class: [alarm.priority, !alarm.active && "gone"], role: "img", "aria-label": `${alarm.priority} alarm` },
    PRIORITIES.indexOf(alarm.priority) + 1,
  );

export const markOn = (signal) => mark(alarmOn(signal));

export const badge = (text, kind) => h("span.badge", { class: kind }, text);

export const button = (label, onclick, attributes) =>
  h("button", { type: "button", key: label, onclick, ...attributes }, label);

/** A button that changes the rig. A viewer has none, and nobody steers by stale values. */
export const control = (label, onclick, { disabled, ...attributes } = {}) =>
  maySteer() && button(label, onclick, { disabled: disabled || !isFresh(), "data-control": true, ...attributes });

export const card = (title, actions, ...body) =>
  h("section.card", { key: title }, h("header", h("h2", title), h("div.actions", actions)), body);

export const under = (text) => text && h("small.under", text);

export const nothing = (text) => h("p.quiet", text);

export const row = (key, ...cells) =>
  h(
    "tr",
    { key },
    cells.map((cell) => h("td", [cell])),
  );

export const table = (heads, rows, none = "None.") =>
  rows.length
    ? h(
        "table",
        heads &&
          h(
            "thead",
            h(
              "tr",
              heads.map((head) => h("th", head)),
            ),
          ),
        h("tbody", rows),
      )
    : nothing(none);

export const facts = (...pairs) =>
  h(
    "dl",
    pairs.filter(Boolean).map(([name, ...value]) => [h("dt", name), h("dd", value)]),
  );

/** It is filled from zero, which may be in its middle. */
export function bar({ value, quality, range: own }, range = own) {
  const ends = quality === "good" && range && [percent(0, range), percent(value, range)];
  const fill = ends && h("i", { style: `margin:0 ${100 - Math.max(...ends)}% 0 ${Math.min(...ends)}%` });
  return h("div.bar", { class: quality }, fill);
}

/** An event handler that changes only what the page shows. */
export const showing = (change) => (event) => {
  change(event);
  rig.changed();
};

/** A long list, a page at a time, with a box to search it. */
export class Pages {
  wanted = "";
  page = 0;

  constructor(what, size) {
    Object.assign(this, { what, size });
  }

  /** Returns the page's items and the controls. */
  of(items, textOf) {
    const found = items.filter((item) => textOf(item).toLowerCase().includes(this.wanted.trim().toLowerCase()));
    const last = Math.max(Math.ceil(found.length / this.size) - 1, 0);
    const first = (this.page = Math.min(this.page, last)) * this.size;
    const shown = found.slice(first, first + this.size);
    const turn = (label, by, name, disabled) =>
      button(
        label,
        showing(() => (this.page += by)),
        { "aria-label": `${name} ${this.what}`, disabled },
      );
    const oninput = showing((event) => Object.assign(this, { wanted: event.target.value, page: 0 }));
    const label = `Find ${this.what}`;
    const controls = [
      last > 0 && [
        h("span.quiet", `${first + 1} to ${first + shown.length} of ${found.length}`),
        turn("‹", -1, "Previous", this.page === 0),
        turn("›", 1, "Next", this.page === last),
      ],
      (items.length > FEW || this.wanted) &&
        h("input", { type: "search", placeholder: label, "aria-label": label, value: this.wanted, oninput }),
    ];
    return [shown, controls];
  }
}
