// What the page knows of the rig. Every value that is shown comes through `read`, which says if it can be trusted.

export const PRIORITIES = ["critical", "high", "medium", "low"];

export const rig = {
  status: null,
  layout: null,
  events: [],
  who: null,
  /** Why the status is not current, or null while it is. */
  outage: "connecting",
  /** The service's time of day at the last status that could be trusted. */
  trustedAt: null,
  /** Ask for the page to be drawn again. */
  changed() {},
};

/** A table's entry. A rig may call a signal "constructor", which every object seems to have. */
export const entry = (table, name) => (table && Object.hasOwn(table, name) ? table[name] : undefined);

export const isFresh = () => !rig.outage && !rig.status.stale;
export const maySteer = () => ["operator", "engineer"].includes(rig.who?.role);
export const tier = (name) => rig.status.tiers[name];
export const about = (name) => entry(rig.layout.signals, name) ?? {};
/** What a search for a signal looks through. */
export const described = (name) => `${name} ${about(name).description ?? ""}`;
export const signalsOf = (kind) => Object.keys(rig.layout.signals).filter((name) => about(name).kind === kind);

/** `value` is null unless `quality` is "good". An output counts as bad while its device cannot be reached. */
export function read(name) {
  const { value = null, unit: own } = entry(rig.status.signals, name) ?? {};
  const unit = own || (entry(rig.layout.picture?.units, name) ?? "");
  const { device, range } = about(name);
  const isCutOff = device && entry(rig.status.devices, device)?.fault;
  const quality = !isFresh() ? "stale" : value === null || isCutOff ? "bad" : "good";
  return { name, value: quality === "good" ? value : null, unit, range, quality };
}

/** The most urgent first. One that is active is here even if the desk that lists them has failed. */
export function alarms() {
  const listed = tier("alarms")?.list ?? [];
  const texts = new Set(listed.map((alarm) => alarm.text));
  const others = rig.status.alarms.filter((text) => !texts.has(text));
  return [...listed, ...others.map((text) => ({ name: null, text, priority: "high", active: true, state: "active" }))];
}

export function alarmOn(signal) {
  const names = about(signal).alarms;
  return names && tier("alarms")?.list.find((alarm) => alarm.active && names.includes(alarm.name));
}

/** What has taken a setpoint away from the operator, if anything has. */
export function holderOf(setpoint) {
  const isDriving = ([, program]) => program.setpoint === setpoint && ["running", "held"].includes(program.state);
  const program = Object.entries(tier("programs") ?? {}).find(isDriving)?.[0];
  const rule = tier("rules")?.held.find((held) => held.name === setpoint)?.rule;
  return program ? `program ${program}` : rule ? `rule ${rule}` : null;
}

/** The picture fills in what the wiring does not tell: a valve's zone's setpoint, or where a cart is. */
export function loops() {
  const { furnace, cart } = rig.layout.picture ?? {};
  const zones = furnace?.zones ?? [];
  return Object.entries(tier("loops") ?? {}).map(([name, loop]) => {
    if (cart?.target && !loop.value && loop.adjusts === cart.target) {
      return { name, ...loop, value: { signal: cart.position, unit: read(cart.position).unit, range: cart.track } };
    }
    const isItsZone = (zone) => zone.output === loop.output.signal && zone.value === loop.value?.signal;
    const signal = !loop.setpoint && zones.find(isItsZone)?.setpoint;
    if (!signal) return { name, ...loop };
    const { unit, range } = read(signal);
    const adjusts = about(signal).kind === "setpoint" ? signal : null;
    return { name, ...loop, setpoint: { signal, unit, range }, adjusts };
  });
}

/** The loops whose setpoint this one gives, when they are in cascade. */
export const slavesOf = (loop) => loop.feeds.filter((name) => entry(tier("loops"), name)?.modes.includes("cascade"));

/** The loops that drive outputs, each after the masters above it. */
export function mainLoops() {
  const all = loops();
  const masters = new Map();
  for (const loop of all) for (const name of slavesOf(loop)) masters.set(name, [...(masters.get(name) ?? []), loop]);
  const [seen, ordered] = [new Set(), []];
  function add(loop) {
    if (seen.has(loop)) return;
    seen.add(loop);
    masters.get(loop.name)?.forEach(add);
    ordered.push(loop);
  }
  all.filter((loop) => about(loop.output.signal).kind === "output").forEach(add);
  return ordered;
}
