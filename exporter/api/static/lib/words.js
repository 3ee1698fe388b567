// Numbers and times as people read them. Revisions are strings, and never pass through here.

import { h } from "./dom.js";

const INTEGER = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium", timeZone: "UTC" });
const SIZES = ["B", "KiB", "MiB", "GiB", "TiB"];
const UNITS = [["d", 86400], ["h", 3600], ["min", 60]];

export const NOTHING = "-1"; // The revision before an origin's first.

export const number = (value) => INTEGER.format(value);
export const roughly = (value) => COMPACT.format(value);
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const unknown = () => h("span", { class: "quiet" }, "unknown");

export function bytes(count) {
  const power = Math.min(Math.floor(Math.log2(count || 1) / 10), SIZES.length - 1);
  return `${Number((count / 1024 ** power).toPrecision(3))}\u00a0${SIZES[power]}`;
}

export function duration(seconds) {
  const [unit, size] = UNITS.find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${Math.round(Math.max(seconds, 0) / size)}\u00a0${unit}`;
}

export const ago = (time, now) => `${duration(now - time)} ago`;

// Formats a time in UTC, to match the sidecar's messages and its log.
export function timestamp(time, now) {
  const day = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 10);
  return `${day(time) === day(now) ? "" : `${day(time)} `}${CLOCK.format(time * 1000)}\u00a0UTC`;
}

export function gapRange(gap) {
  if (gap.origin === null) {
    const lost = counted(gap.records ?? 0, gap.cause === "missing" ? "row" : "record");
    return gap.lost?.unread === 0 ? lost : `up to ${lost}`;
  }
  return `revisions ${gap.after === NOTHING ? "" : `after ${gap.after} `}through ${gap.through}`;
}
