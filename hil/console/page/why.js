// The answer to "why?", as a tree of reasons.

import { open, send } from "./dialog.js";
import { h } from "./dom.js";
import { button, nothing } from "./pieces.js";
import { ago } from "./spelling.js";

/** With no name: why the rig has tripped, or cannot be armed. */
export async function why(name = null) {
  const title = name ? `Why: ${name}` : "Why";
  try {
    const answer = await send("why", { name });
    const body = () => [reasons(answer.because), nothing(`Asked ${ago(answer.time)}. These values do not update.`)];
    open({ title, wide: true, body });
  } catch (refusal) {
    open({ title, refusal: refusal.message });
  }
}

export const whyButton = (name) => button("Why?", () => why(name), { "aria-label": name && `Why ${name}?` });

function reasons(nodes) {
  const reason = (node) =>
    h("li", h("span", node.text), node.more && button("More", () => why(node.name)), reasons(node.because));
  return nodes.length > 0 && h("ul.reasons", nodes.map(reason));
}
