// Numbers, durations and times as text.

import { rig } from "./rig.js";

const ROUNDING = 1e-12; // What arithmetic leaves of a zero is smaller.

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The decimals follow the range if there is one, so that a moving value keeps its width. A bare 0 or 1 is a flag. */
export function number(value, range, unit) {
  const size = range ? range[1] - range[0] : Math.abs(value);
  if (!range && !unit && Number.isInteger(value) && size <= 1) return String(value);
  if (Math.abs(value) >= 1e7 || (size < 1e-4 && size > ROUNDING)) return value.toExponential(2);
  const text = value.toFixed(
    clamp(3 - Math.floor(Math.log10(range ? 4 * size : size)), size < 1e4 ? 1 : 0, range ? 6 : 4),
  );
  return Number(text) === 0 ? text.replace("-", "") : text;
}

/** For a number that stands still, such as a limit. */
export const plain = (value, unit = "") => `${Number(value.toPrecision(6))} ${unit}`.trim();

export function duration(seconds) {
  if (seconds < 1) return seconds > 0 ? `${Number((seconds * 1000).toPrecision(3))} ms` : "0 s";
  if (seconds < 59.5) return `${Number(seconds.toFixed(seconds < 10 ? 1 : 0))} s`;
  const [large, big, small, little] =
    seconds < 3600 ? [60, "min", 1, "s"] : seconds < 86400 ? [3600, "h", 60, "min"] : [86400, "d", 3600, "h"];
  const whole = Math.round(seconds / small) * small;
  const rest = (whole % large) / small;
  return `${Math.floor(whole / large)} ${big}${rest ? ` ${rest} ${little}` : ""}`;
}

const two = (count) => String(Math.floor(count)).padStart(2, "0");

export function timeOfDay(unix) {
  const date = new Date(unix * 1000);
  return `${two(date.getHours())}:${two(date.getMinutes())}:${two(date.getSeconds())}`;
}

export function day(unix) {
  const date = new Date(unix * 1000);
  return `${date.getFullYear()}-${two(date.getMonth() + 1)}-${two(date.getDate())}`;
}

export const dateAndTime = (unix) => `${day(unix)} ${timeOfDay(unix)}`;
export const elapsed = (seconds) => `${Math.floor(seconds / 3600)}:${two((seconds / 60) % 60)}:${two(seconds % 60)}`;

/** In lock-step the plant's time is not the clock's, so times are counted from the start of the run. */
export const isLockStep = () => rig.status.mode === "lock-step";

/** A time of the run, in seconds. It is coarse, so that a list of them stands still. */
export function ago(time) {
  const seconds = Math.max(Math.floor(rig.status.time - time), 0);
  return `${duration(seconds < 60 ? seconds : seconds - (seconds % 60))} ago`;
}
