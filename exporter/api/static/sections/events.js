// Recent gaps, and what people and alerts have done, newest first.

import { h } from "../lib/dom.js";
import { ago, gapRange, timestamp } from "../lib/words.js";

const SHOWN = 8;
const MAX_EVENTS = 100;

const ACTION_LABELS = {
  stop: "Told to stop",
  resume: "Resumed",
  ack: "Acknowledged",
  "group deleted": "Group deleted",
  recover: "Offset moved",
  "offset moved": "Offset moved",
  repair: "Repair begun",
  replay: "Replayed",
  "late replay": "Copies may be late",
  resend: "Resend asked",
  "repair repaired": "Repair done",
  "repair copied": "Repair done",
  "repair refused": "Repair refused",
  "repair failed": "Repair failed",
  hold: "Hold",
  reconnect: "Reconnected",
  vouch: "Vouched for",
  restart: "Chain begun afresh",
};

export function events({ status, now }) {
  const all = status.streams.flatMap(eventsOf).sort((a, b) => b.at - a.at);
  const list = (some) => h("ol", {}, some.map((event) => item(event, now)));
  return h(
    "section",
    { class: "events" },
    h("header", {}, h("h2", {}, "Recent gaps and stops")),
    h(
      "div",
      { class: "card" },
      all.length ? list(all.slice(0, SHOWN)) : h("p", { class: "empty" }, "None on record."),
      all.length > SHOWN &&
        h("details", {}, h("summary", {}, "Earlier"), list(all.slice(SHOWN, MAX_EVENTS))),
    ),
  );
}

function eventsOf(stream) {
  const event = (at, what, receiver, text) => {
    const where = receiver ? `${receiver} on ${stream.name}` : stream.name;
    return { at, what, where, text };
  };
  const gaps = stream.receivers.flatMap((each) => [...each.gaps, ...each.ended_gaps]);
  const about = (gap) => `gap ${gap.id}, ${gapRange(gap)} (${gap.cause})`;
  return [
    ...stream.acts.map(({ at, action, receiver, who, reason }) =>
      event(at, ACTION_LABELS[action] ?? action, receiver, `by ${who}: ${reason}`),
    ),
    ...gaps
      .filter((gap) => gap.ended_at !== null)
      .map((gap) => event(gap.ended_at, `Gap ${gap.state}`, gap.receiver, about(gap))),
    ...gaps.map((gap) => event(gap.opened_at, "Gap opened", gap.receiver, about(gap))),
  ];
}

const item = ({ at, what, where, text }, now) =>
  h(
    "li",
    { key: `${at} ${what} ${where}` },
    h("time", { class: "quiet", title: ago(at, now) }, timestamp(at, now)),
    h("strong", {}, what),
    h("p", {}, where, h("span", { class: "quiet" }, ` · ${text}`)),
  );
