// Puts the page together, and draws it again as the rig changes.

import { alarmsView } from "./alarms.js";
import { cart } from "./cart.js";
import { close, dialog, isAsking } from "./dialog.js";
import { h, render } from "./dom.js";
import { eventsView } from "./events.js";
import { banner, header, signIn } from "./header.js";
import { loopsView, setpointsView, signalsView } from "./loops.js";
import { noteOverview, overview } from "./overview.js";
import { badge, mark } from "./pieces.js";
import { alarms, isFresh, rig, tier } from "./rig.js";
import { follow, useToken } from "./service.js";
import { systemView } from "./system.js";
import { tiersView } from "./tiers.js";
import { noteTrends, trendsView } from "./trends.js";
import { wiringView } from "./wiring.js";

const READABLE = 200; // ms. Numbers that change faster cannot be read.
const counted = (count, kind) => count > 0 && badge(count, kind);
const VIEWS = [
  ["Overview", overview],
  [
    "Loops",
    loopsView,
    () => counted(Object.values(tier("loops") ?? {}).filter((l) => l.mode !== l.normal).length, "notice"),
  ],
  ["Setpoints", setpointsView],
  ["Trends", trendsView],
  ["Alarms", alarmsView, () => mark(alarms()[0])],
  ["Tiers", tiersView],
  ["Signals", signalsView],
  ["Wiring", wiringView],
  ["Events", eventsView],
  ["System", systemView, () => counted(Object.values(rig.status.devices).filter((d) => d.fault).length, "high")],
];
const address = ([name]) => `#${name.toLowerCase()}`;
let [isDue, drawnAt] = [false, 0];

/** A view that fails is taken down, since it would otherwise stand still with good-looking numbers. */
function guarded(view) {
  try {
    return view();
  } catch (error) {
    reportError(error);
    return h("p.refusal", `This part of the console has failed: ${error}`);
  }
}

function draw() {
  [isDue, drawnAt] = [false, performance.now()];
  const shown = VIEWS.find((view) => address(view) === location.hash) ?? VIEWS[0];
  const link = (view) =>
    h(
      "a",
      { href: address(view), "aria-current": view === shown && "page" },
      view[0],
      rig.status && view[2] && guarded(view[2]),
    );
  render(
    document.getElementById("console"),
    guarded(header),
    guarded(banner),
    h("nav", { inert: isAsking() }, VIEWS.map(link)),
    h("main", { key: shown[0], inert: isAsking(), class: !isFresh() && "outage" }, rig.status && guarded(shown[1])),
    guarded(dialog),
  );
}

rig.changed = () => {
  if (!isDue) requestAnimationFrame(draw);
  isDue = true;
  document.title = rig.status ? `${rig.status.rig}${isFresh() ? `: ${rig.status.state}` : ""}` : "hil";
};

function onStatus() {
  noteOverview();
  noteTrends();
  const moving = document.querySelector("svg.cart");
  if (moving && rig.layout.picture?.cart) render(moving, cart(rig.layout.picture.cart));
  if (performance.now() - drawnAt > READABLE) rig.changed();
}

/** The token is taken out of the address, so that it is in no bookmark and on no screen. */
function onAddress() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token !== null) {
    history.replaceState(null, "", location.pathname);
    useToken(token.replace(/[^!-~]/g, ""));
  }
  rig.changed();
}

addEventListener("hashchange", onAddress);
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && isAsking()) close();
  const isForUs = !(event.target.matches("input") || event.ctrlKey || event.altKey || event.metaKey || isAsking());
  const view = VIEWS["1234567890".indexOf(event.key)];
  if (isForUs && event.key && view) location.hash = address(view);
});
onAddress();
follow(onStatus, signIn);
