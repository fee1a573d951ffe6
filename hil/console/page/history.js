// The points of a trend: the record's, and after the last of those, the stream's.
// A point is [time, low, high]. One with nulls is a gap, and no line is drawn across it. A seam is a gap that the
// record may yet fill, so it is not marked as bad.

import { isFresh, read, rig } from "./rig.js";
import { ask } from "./service.js";
import { isLockStep } from "./spelling.js";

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
    // What happened meanwhile is for the record to tell.
    if (wasAway) [this.#trails, this.#asked] = [new Map(), {}];
    this.#trails = new Map(names.map((name) => [name, this.#trails.get(name) ?? []]));
    for (const [name, trail] of this.#trails) {
      const { value } = read(name);
      trail.push([present(), value, value]);
      trail.splice(0, trail.length - LONGEST_TRAIL);
    }
  }

  /** Fetches the window if it is another, or if it reaches the present and has grown old. */
  async want(names, span, end) {
    const subject = JSON.stringify([names, span, end]);
    const { subject: before, at, reached, busy, whole, isFirst } = this.#asked;
    // The record is a second behind, so the first answer leaves a seam before the stream's points.
    const hasRested = Math.abs(rig.status.wall - at) > (isFirst ? 2 : 5);
    // In lock-step the window may move much faster than the clock.
    const hasMoved = isFirst || Math.abs(present() - reached) > Math.min(span / 100, 60);
    const isDue = subject !== before || (!whole && hasRested && hasMoved);
    if (busy || !isDue || !names.length || !isFresh()) return;
    const to = end ?? present();
    const asked = (this.#asked = {
      subject,
      at: rig.status.wall,
      reached: present(),
      busy: true,
      isFirst: subject !== before,
    });
    asked.whole = to < present() - 5 && !asked.isFirst;
    const from = Math.max(to - span, 0);
    const query = new URLSearchParams({ from, to, points: BUCKETS, ...(isLockStep() && { run: rig.status.run }) });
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
    const trail = this.#trails.get(name) ?? [];
    const last = points.at(-1)?.[0] ?? -Infinity;
    if (trail[0]?.[0] > last) points.push([last, null, null, "seam"]);
    return points.concat(trail.filter(([at]) => at > last));
  }
}
