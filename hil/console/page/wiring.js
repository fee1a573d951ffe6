// The wiring as a graph, from the inputs on the left to the outputs on the right. A large one is shown around one part.

import { grouped, h } from "./dom.js";
import { Pages, button, card, figure, nothing, showing } from "./pieces.js";
import { read, rig } from "./rig.js";
import { ask } from "./service.js";
import { whyButton } from "./why.js";

const [MOST_WHOLE, MOST_AROUND] = [30, 20];
const [WIDTH, HEIGHT, ACROSS, DOWN] = [136, 46, 166, 76];
const pages = new Pages("a part", 10);
let graph = {};
let chosen = null;

async function load() {
  const loading = (graph = { layout: rig.layout });
  try {
    const { parts } = await ask("wiring");
    loading.parts = new Map(parts.map((part) => [part.id, { ...part, feeds: [] }]));
    for (const { id, reads } of parts) for (const source of reads) loading.parts.get(source).feeds.push(id);
  } catch (refusal) {
    loading.trouble = refusal.message;
  }
  rig.changed();
}

/** What a part depends on and what depends on it, nearest first, each with the way that leads to it. */
function around(id) {
  const found = new Map([[id, null]]);
  const queue = [
    [id, "reads"],
    [id, "feeds"],
  ];
  for (const [from, way] of queue) {
    for (const next of graph.parts.get(from)[way]) {
      if (found.size >= MOST_AROUND || found.has(next)) continue;
      found.set(next, way);
      queue.push([next, way]);
    }
  }
  return found;
}

/** Each part goes right of all that it reads, but for a cycle's last wire, and near the height of those. */
function arranged(ids) {
  const passesBy = (source, id) => ids.get(source) === "reads" && ids.get(id) === "feeds";
  const sources = (id) =>
    graph.parts.get(id).reads.filter((source) => ids.has(source) && source !== id && !passesBy(source, id));
  const columns = new Map();
  const column = (id) => {
    if (!columns.has(id)) columns.set(id, -1).set(id, 1 + Math.max(-1, ...sources(id).map(column)));
    return columns.get(id);
  };
  [...ids.keys()].forEach(column);
  for (const id of [...ids.keys()].sort((a, b) => column(b) - column(a))) {
    const fed = graph.parts
      .get(id)
      .feeds.filter((next) => ids.has(next) && column(next) > column(id) && !passesBy(id, next));
    if (fed.length) columns.set(id, Math.min(...fed.map(column)) - 1);
  }
  const layers = [...grouped(ids.keys(), column)].sort(([a], [b]) => a - b);
  const tallest = Math.max(...layers.map(([, layer]) => layer.length));
  const places = new Map();
  layers.forEach(([, layer], across) => {
    const height = (id) => {
      const known = sources(id).filter((source) => places.has(source));
      return known.length ? known.reduce((sum, source) => sum + places.get(source)[1], 0) / known.length : 1e6;
    };
    const spacing = (tallest * DOWN) / layer.length;
    const sorted = layer.map((id) => [height(id), id]).sort(([a], [b]) => a - b);
    sorted.forEach(([, id], down) => places.set(id, [4 + across * ACROSS, (down + 0.5) * spacing - HEIGHT / 2]));
  });
  return { places, sources, size: [layers.length * ACROSS - (ACROSS - WIDTH) + 8, tallest * DOWN] };
}

function drawing(ids, focus) {
  const { places, sources, size } = arranged(ids);
  const wire = (from, to) => {
    const [[x1, y1], [x2, y2]] = [places.get(from), places.get(to)].map(([x, y]) => [x, y + HEIGHT / 2]);
    // A level wire arches over the parts between its ends, or it would seem to join them.
    const arch = Math.abs(x2 - x1) > ACROSS && Math.abs(y2 - y1) < HEIGHT / 2 ? 0.7 * DOWN : 0;
    const bends = `${x1 + ACROSS},${y1 - arch} ${x2 - ACROSS + WIDTH},${y2 - arch}`;
    const d = `M${x1 + WIDTH},${y1}C${bends} ${x2 - 6},${y2}h6m-6,-3l6,3 -6,3`;
    return h("path.wire", { d, class: [[from, to].includes(focus) && "near", x2 <= x1 && "back"] });
  };
  const box = ([id, [x, y]]) => {
    const { name, kind, signal, reads, feeds } = graph.parts.get(id);
    const found = signal && read(signal);
    const choose = showing((event) => (!event.key || event.key === "Enter") && (chosen = id));
    const isCut =
      reads.some((other) => other !== id && !sources(id).includes(other)) || feeds.some((other) => !ids.has(other));
    return h(
      "g.part",
      {
        key: id,
        class: [id === focus && "chosen", found?.quality],
        transform: `translate(${x},${y})`,
        tabindex: 0,
        role: "button",
        onclick: choose,
        onkeydown: choose,
      },
      h("title", `${name}: ${kind}`),
      h("rect", { width: WIDTH, height: HEIGHT, rx: ["input", "output", "setpoint"].includes(kind) ? 12 : 2 }),
      h(
        "svg",
        { width: WIDTH - 4, height: HEIGHT },
        h("text.title", { x: 8, y: 19 }, name, isCut && " …"),
        h("text.kind", { x: 8, y: 37 }, kind.split(" ").at(-1).slice(0, 10)),
        found && h("text.level", { x: WIDTH - 8, y: 37 }, `${figure(found)} ${found.unit}`),
      ),
    );
  };
  const wires = [...ids.keys()].flatMap((id) => sources(id).map((source) => wire(source, id)));
  const style = `min-width:${0.8 * size[0]}px;max-width:${1.2 * size[0]}px`;
  return h("div.wiring", h("svg", { viewBox: `0 0 ${size.join(" ")}`, style }, wires, [...places].map(box)));
}

export function wiringView() {
  if (graph.layout !== rig.layout) load();
  if (!graph.parts?.size) return card("Wiring", null, nothing(graph.trouble ?? (graph.parts ? "None." : "Loading.")));
  const parts = [...graph.parts.values()];
  const focus = graph.parts.get(chosen) ?? parts.find((part) => part.kind === "output") ?? parts[0];
  const ids = parts.length <= MOST_WHOLE ? new Map(parts.map(({ id }) => [id, null])) : around(focus.id);
  const [offered, finder] = pages.of(parts, (part) => `${part.name} ${part.kind}`);
  const note = ids.size < parts.length && `${ids.size} of ${parts.length} parts. One with … has more wires: press it.`;
  return [
    card("Wiring", [h("span.quiet", note), h("b", focus.name), whyButton(focus.name)], drawing(ids, focus.id)),
    card(
      "Go to",
      finder,
      h(
        "div.tools",
        offered.map(({ id }) =>
          button(
            id,
            showing(() => (chosen = id)),
          ),
        ),
      ),
    ),
  ];
}
