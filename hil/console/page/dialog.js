// The one dialog: a question, a form or an explanation. It never covers the header, so Disarm stays in reach.

import { h } from "./dom.js";
import { button } from "./pieces.js";
import { isFresh, rig } from "./rig.js";
import { Refusal, ask } from "./service.js";
import { plain } from "./spelling.js";

let shown = null;
let count = 0;

export const isAsking = () => shown !== null;

/** `body` is a function, so that it stays live. `act` gets the form's fields. If it throws, the reason is shown. */
export function open(dialog) {
  shown = { ...dialog, key: ++count, opener: shown?.opener ?? document.activeElement };
  rig.changed();
  requestAnimationFrame(() => {
    // With nothing to type, the focus is on Cancel, so that a second Enter confirms nothing.
    const first = document.querySelector(".dialog input") ?? document.querySelector(".dialog .close");
    first?.focus();
    first?.select?.();
  });
}

export function close() {
  const opener = shown?.opener;
  shown = null;
  rig.changed();
  requestAnimationFrame(() => shown || opener?.focus());
}

export const send = (verb, body = {}) => ask(verb, { body });

/** A command that needs no form. Only its refusal is shown. */
export const command = (verb, body) =>
  send(verb, body).catch((refusal) =>
    open({ title: refusal.status ? `Refused: ${verb}` : `No answer: ${verb}`, refusal: refusal.message }),
  );

export const confirm = (title, text, label, verb, body) =>
  open({ title, body: () => h("p", text), label, act: () => send(verb, body) });

export const field = (label, attributes, after) =>
  h("label.field", h("span", label), h("input", { autocomplete: "off", ...attributes }), h("span", after));

/** "1,200" could be either of two numbers, and an empty box is not zero. */
export function numberIn(text) {
  if (/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text.trim()) && Number.isFinite(Number(text))) return Number(text);
  throw new Refusal(`"${text}" is not a number. Write it with no unit, and with a point for decimals.`);
}

export function askNumber(title, { value, unit, range }, description, act) {
  // A tablet's keypad for decimals has no minus.
  const input = { name: "value", value: value === null ? "" : plain(value), inputmode: range?.[0] >= 0 && "decimal" };
  const body = () => [
    description && h("p", description),
    field("New value", input, unit),
    range && h("p.quiet", `From ${plain(range[0])} to ${plain(range[1], unit)}`),
  ];
  open({ title, body, label: "Set", act: (fields) => act(numberIn(fields.value)) });
}

async function submit(event) {
  event.preventDefault();
  const asked = Object.assign(shown, { busy: true, refusal: null });
  rig.changed();
  try {
    await asked.act(Object.fromEntries(new FormData(event.target)));
    if (shown === asked) close();
  } catch (refusal) {
    Object.assign(asked, { busy: false, refusal: refusal.message });
    if (!shown) open({ title: asked.title, refusal: refusal.message });
    rig.changed();
  }
}

export function dialog() {
  if (!shown) return null;
  const { key, title, body, label, act, busy, refusal, wide, needsNoRig } = shown;
  const disabled = busy || !(needsNoRig || isFresh());
  return h(
    "div.scrim",
    { key },
    h(
      "form.dialog",
      { role: "dialog", "aria-label": title, class: wide && "wide", onsubmit: submit },
      h("h2", title),
      h("div.body", body?.()),
      refusal && h("p.refusal", { role: "alert" }, refusal),
      h(
        "div.actions",
        button(act ? "Cancel" : "Close", close, { class: "close" }),
        act && h("button.primary", { type: "submit", disabled }, label),
      ),
    ),
  );
}
