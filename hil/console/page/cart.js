// A cart and its poles, to scale. What is not known is not drawn.

import { h } from "./dom.js";
import { isFresh, read } from "./rig.js";
import { clamp, plain } from "./spelling.js";

const [WIDTH, HEIGHT, MARGIN] = [480, 400, 22];

function radians(signal) {
  const { value, unit } = read(signal);
  return value !== null && ["°", "deg"].includes(unit) ? (value * Math.PI) / 180 : value;
}

function absence({ position, poles, known }) {
  if (!isFresh()) return ["stale", "STALE: the cart's place is not known"];
  const awaited = known.filter((name) => !read(name).value);
  if (awaited.length) return ["awaited", `Not drawn until it is ${awaited.join(" and ")}`];
  const bad = [position, ...poles.map((pole) => pole.angle)].filter((name) => read(name).quality !== "good");
  return bad.length ? ["bad", `BAD: ${bad.join(", ")}`] : null;
}

export function cart(picture) {
  const { position, target, track, poles, clockwise } = picture;
  const reach = poles.reduce((sum, pole) => sum + pole.length, 0);
  // The poles may hang as well as stand, so the track is at half height.
  const scale = Math.min((WIDTH - 8 * MARGIN) / (track[1] - track[0]), (HEIGHT / 2 - 8) / reach);
  const middle = (track[0] + track[1]) / 2;
  const x = (place) => clamp(WIDTH / 2 + (place - middle) * scale, 0, WIDTH);
  const [left, right, level] = [x(track[0]) - 20, x(track[1]) + 20, HEIGHT / 2];
  const missing = absence(picture);
  const joints = [[x(read(position).value), level]];
  for (const { angle, length } of poles) {
    const [across, down] = joints.at(-1);
    const lean = radians(angle) * (clockwise ? 1 : -1);
    joints.push([across + scale * length * Math.sin(lean), down - scale * length * Math.cos(lean)]);
  }
  const aim = target && read(target);
  const { unit } = read(position);
  return [
    h("path.rail", { d: `M${left},${level + 12}H${right}M${left},${level - 8}v28M${right},${level - 8}v28` }),
    h("path.ticks", { d: [...track, middle].map((place) => `M${x(place)},${level + 12}v8`).join("") }),
    h("text.before", { x: left - 10, y: level + 16 }, plain(track[0], unit)),
    h("text", { x: right + 10, y: level + 16 }, plain(track[1], unit)),
    aim?.quality === "good" && h("path.target", { key: "aim", d: `M${x(aim.value)},${level + 17}l7,12h-14Z` }),
    missing
      ? h("text.absent", { key: "absent", class: missing[0], x: WIDTH / 2, y: level - 40 }, missing[1])
      : h(
          "g.moving",
          h("path.plumb", { d: `M${joints[0]}v${-reach * scale}` }),
          h("rect.body", { x: joints[0][0] - 19, y: level - 9, width: 38, height: 19, rx: 3 }),
          h("path.pole", { d: `M${joints}` }),
          joints.slice(0, -1).map(([cx, cy]) => h("circle.joint", { cx, cy, r: 3.5 })),
        ),
  ];
}

export const cartFrame = (picture) =>
  h("svg.cart", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "The cart" }, cart(picture));
