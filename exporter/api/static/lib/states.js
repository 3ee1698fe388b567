// Each state has a word and a shape. Its colour only repeats them.

import { h, svg } from "./dom.js";
import { NOTHING } from "./words.js";

export const RECENT = 900; // Seconds for which an incident or a repair is shown after its end.

const RING = "M8 1.5a6.5 6.5 0 1 0 0 13a6.5 6.5 0 1 0 0-13";
const ICONS = {
  good: `${RING}M5.2 8.2l2 2l3.7-4`,
  bad: "M8 1.8l6.7 12H1.3zM8 6.3v3.2M8 11.7v.1",
  stop: "M5.3 1.5h5.4l3.8 3.8v5.4l-3.8 3.8H5.3l-3.8-3.8V5.3zM5 8h6",
  warn: `${RING}M8 4.8v3.7M8 11v.1`,
  late: `${RING}M8 4.5V8l2.3 1.5`,
  unknown: `${RING}M6.2 6.3a1.8 1.8 0 1 1 2.7 1.6c-.6.3-.9.6-.9 1.2M8 11.4v.1`,
};

// States are listed worst first.
export const STATES = {
  gap: { word: "Gap", tone: "bad" },
  told: { word: "Told to stop", tone: "bad" },
  stopped: { word: "Stopped", tone: "bad", shape: "stop" },
  absent: { word: "Absent", tone: "bad" },
  stalled: { word: "Stalled", tone: "bad" },
  unknown: { word: "Unknown", tone: "unknown" },
  lagging: { word: "Lagging", tone: "warn", shape: "late" },
  waiting: { word: "Waiting", tone: "warn", shape: "late" },
  ok: { word: "OK", tone: "good" },
};

// The state `stopped` means that a stop is on record. It shows as "Stopped" only if enforced.
export const stateOf = ({ state, stop }) =>
  stop && stop.enforcement !== "enforced" ? "told" : state;

// A receiver that checks order halts at an acknowledged gap, until its checkpoint is set past it.
export function awaitsCheckpoint({ checks_order, accepted, committed_revisions, stream }) {
  const committed = new Map(Object.entries(committed_revisions));
  const isHalt = ({ origin, through }) =>
    BigInt(committed.get(origin) ?? NOTHING) < BigInt(through) &&
    !stream.origins.some((each) => each.origin === origin && each.legacy);
  return checks_order && accepted.some(isHalt);
}

export const needsRepair = (receiver) =>
  receiver.gaps.length > 0 || receiver.stop !== null || awaitsCheckpoint(receiver);

// Whether a gap of the receiver has just ended, or someone has just acted on the receiver.
export const isRecent = ({ name, ended_gaps, stream }, now) =>
  ended_gaps.some((gap) => now - gap.ended_at < RECENT) ||
  stream.acts.some((act) => act.receiver === name && now - act.at < RECENT);

export const icon = (shape) =>
  svg(
    "svg",
    { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("path", { d: ICONS[shape] }),
  );

export function badge({ word, tone, shape = tone }, isStale = false) {
  if (isStale) return badge({ word: `Was: ${word}`, tone: "unknown" });
  return h("span", { class: `badge ${tone}` }, icon(shape), word);
}
