// The points of a trend: the record's, and after the last of those, the stream's.
// A point is [time, low, high]. One with nulls is a gap, and no line is drawn across it.

import { isFresh, read, rig } from "./rig.js";
import { ask } from "./service.js";
import { clamp, isLockStep } from "./spelling.js";

const BUCKETS = 500;
const LONGEST_TRAIL = 2400;
const UNHEARD = 1.5; // s beyond the stream's interval, after which its points are not joined

export const present = () => (isLockStep() ? rig.status.time : rig.status.wall);

export class History {
  /** Why the record could not be read, if it could not. */
  trouble = null;
  #trails = new Map();
  #recorded = null;
  #asked = {};
  #run = null;
  #heard = 0;

  /** Call it with each status. */
  note(names) {
    const { run, wall } = rig.status;
    if (run !== this.#run) [this.#run, this.#trails, this.#recorded, this.#asked] = [run, new Map(), null, {}];
    const wasAway = Math.abs(wall - this.#heard) > UNHEARD + rig.layout.every;
    this.#heard = wall;
    this.#trails = new Map(names.map((name) => [name, this.#trails.get(name) ?? []]));
    for (const [name, trail] of this.#trails) {
      const { value } = read(name);
      if (wasAway) trail.push([present(), null, null]);
      trail.push([present(), value, value]);
      trail.splice(0, trail.length - LONGEST_TRAIL);
    }
  }

  /** Fetches the window if it is another, or if it reaches the present and has grown old. */
  async want(names, span, end) {
    const subject = JSON.stringify([names, span, end]);
    const { subject: before, at, busy, whole } = this.#asked;
    const isDue = subject !== before || (!whole && rig.status.wall - at > clamp(span / 100, 5, 60));
    if (busy || !isDue || !names.length || !isFresh()) return;
    const to = end ?? present();
    const asked = (this.#asked = { subject, at: rig.status.wall, busy: true, whole: to < present() - 5 });
    const from = Math.max(to - span, 0);
    // A bucket shorter than two scans might hold none, and would look like a gap.
    const points = clamp(Math.floor((to - from) / rig.status.timing.period / 2), 2, BUCKETS);
    const query = new URLSearchParams({ from, to, points, ...(isLockStep() && { run: rig.status.run }) });
    for (const name of names) query.append("signal", name);
    try {
      const recorded = to > from ? await ask(`history?${query}`) : null;
      if (asked === this.#asked) [this.#recorded, this.trouble] = [recorded, null];
    } catch (refusal) {
      [this.trouble, asked.whole] = [refusal.message, false];
    }
    asked.busy = false;
    rig.changed();
  }

  points(name) {
    const { time = [], signals = {} } = this.#recorded ?? {};
    const { low, high } = signals[name] ?? {};
    const points = low ? time.map((at, index) => [at, low[index], high[index]]) : [];
    while (points.length && points.at(-1)[1] === null) points.pop();
    const trail = this.#trails.get(name) ?? [];
    const last = points.at(-1)?.[0] ?? -Infinity;
    if (trail[0]?.[0] > last + 2 * (time[1] - time[0])) points.push([last, null, null]);
    return points.concat(trail.filter(([at]) => at > last));
  }
}
