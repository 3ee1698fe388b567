// What may lose data that is not lost yet: queues near retention, and the doctor's findings.

import { commandList } from "../lib/commands.js";
import { h } from "../lib/dom.js";
import { badge } from "../lib/states.js";
import { counted, duration, number } from "../lib/words.js";

const MAX_STREAMS = 3; // A finding on more streams gives their count, not their names.
const MAX_LINES = 30;

export function risks({ status, now, isStale }) {
  const streams = status.streams.filter((stream) => stream.checkup && !stream.quiet);
  if (!streams.length) return null;
  const [found, unchecked, sound] = ["risk", "not_checked", "sound"].map((v) => groupFindings(streams, v));
  const near = streams.flatMap((stream) => nearRetention(stream, status.at));
  const lines = (all, tone, word) =>
    list(all.map((each) => finding(each, badge({ tone, word }, isStale))));
  const collapsed = (all, tone, word) =>
    all.length > 0 &&
    h(
      "details",
      { key: word },
      h("summary", {}, `${word} (${number(all.flatMap(({ checks }) => [...checks]).length)})`),
      lines(all, tone, word),
    );
  return h(
    "section",
    { class: "risks" },
    h("header", {}, h("h2", {}, "Risks of loss")),
    h(
      "div",
      { class: "card" },
      list(near.map((each) => headroom(each, now - status.at, isStale))),
      lines(found, "warn", "Risk"),
      collapsed(unchecked, "unknown", "Not checked"),
      collapsed(sound, "good", "Sound"),
    ),
  );
}

// The retention rows of a receiver's panel.
export function retentionFacts({ outlook, queue }) {
  const { headroom_by_time: byTime, headroom_by_size: bySize } = outlook;
  return [
    byTime !== null && ["Headroom by time", duration(byTime)],
    bySize !== null && ["Headroom by size", duration(bySize)],
    queue.depth > 0 && ["Catches up", catchUp(outlook)],
  ];
}

function catchUp({ catch_up: seconds, is_not_shrinking: isNotShrinking }) {
  if (isNotShrinking) return "not at this pace";
  return seconds === null ? "not known yet" : when(seconds);
}

const when = (seconds) => (seconds < 1 ? "now" : `in ${duration(seconds)}`);

const list = (items) =>
  items.length > 0 &&
  h(
    "ul",
    { class: "notice-list" },
    items.slice(0, MAX_LINES),
    items.length > MAX_LINES &&
      h("li", { class: "quiet" }, `${number(items.length - MAX_LINES)} more are in the JSON.`),
  );

// The same rule as TLSyncRetentionNear: less time is left than the record has waited.
const nearRetention = (stream, now) =>
  stream.receivers.flatMap(({ name, quiet, queue, outlook }) => {
    const both = [outlook.headroom_by_time, outlook.headroom_by_size];
    const left = Math.min(...both.map((seconds) => seconds ?? Infinity));
    const isNear = !quiet && queue.oldest_at !== null && left < now - queue.oldest_at;
    return isNear ? [{ about: `${name} on ${stream.name}`, left }] : [];
  });

const headroom = ({ about, left }, age, isStale) =>
  h(
    "li",
    { key: about },
    badge({ tone: "bad", word: "Expiring" }, isStale),
    h(
      "p",
      {},
      h("strong", {}, `${about}: `),
      `Kafka may delete its oldest queued record ${when(left - age)}. Raise the topic's retention.`,
    ),
  );

// Groups findings by their reason, which is then one line however many checks and streams have it.
function groupFindings(streams, wanted) {
  const lines = new Map();
  for (const { name, checkup } of streams) {
    for (const { check, verdict, ...reason } of checkup.results) {
      if (verdict !== wanted) continue;
      const key = JSON.stringify(reason);
      if (!lines.has(key)) lines.set(key, { ...reason, checks: new Set(), names: new Set() });
      lines.get(key).checks.add(check);
      lines.get(key).names.add(name);
    }
  }
  return [...lines.values()];
}

function finding({ detail, remedy, commands, ...line }, mark) {
  const [names, checks] = [[...line.names], [...line.checks].join(", ")];
  const about = names.length > MAX_STREAMS ? counted(names.length, "stream") : names.join(", ");
  return h(
    "li",
    { key: `${checks} ${names[0]}` },
    mark,
    h(
      "div",
      { class: "finding" },
      h("p", {}, h("strong", {}, `${about}: `), detail, " ", h("code", { class: "quiet" }, checks)),
      remedy &&
        h(
          "details",
          {},
          h("summary", {}, "How to fix it"),
          h("p", {}, remedy),
          commandList(commands, `${checks} on ${about}`),
        ),
    ),
  );
}
