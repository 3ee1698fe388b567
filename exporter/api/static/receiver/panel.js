// What an open row shows. A part is a function from the receiver and the model to elements.

import { chart, queueSeries, rateSeries } from "../lib/chart.js";
import { h } from "../lib/dom.js";
import { ago, counted, timestamp, number, roughly, unknown } from "../lib/words.js";
import { noticeList } from "../sections/notices.js";
import { completenessFacts } from "../sections/merges.js";
import { retentionFacts } from "../sections/risks.js";
import { gaps } from "./gaps.js";
import { steps } from "./steps.js";
import { positionFacts } from "../sections/datastreams.js";

const MAX_ORIGINS = 8;
const MAX_TABLES = 3;
const MAX_TERM = 24; // A longer one, such as a sender's origin, gets a line of its own.

const ENFORCEMENT = {
  enforced: "The stop is enforced.",
  engaging: "Its brakes are engaging.",
  "requested, not enforced": "Nothing enforces the stop, so it may still be running.",
  "brake failed": "A brake has failed, so it may still be running.",
  "still committing": "It is still committing.",
};

export function panel(receiver, model) {
  const draw = (...parts) => parts.map((part) => part(receiver, model));
  return h(
    "div",
    { class: "panel" },
    draw(stopOrDetail, warnings, gaps),
    h("div", { class: "columns" }, draw(steps), h("div", { class: "aside" }, draw(charts, facts))),
  );
}

function stopOrDetail({ stop, gaps, detail }, { now }) {
  if (!stop) return !gaps.length && h("p", { class: "standing" }, detail);
  const isEnforced = stop.enforcement === "enforced";
  return h(
    "p",
    { class: "standing" },
    `${isEnforced ? "Stopped" : "Told to stop"} by ${stop.who} at ${timestamp(stop.at, now)}: `,
    h("q", {}, stop.reason),
    ". ",
    h(isEnforced ? "span" : "strong", {}, ENFORCEMENT[stop.enforcement]),
    !gaps.length && " No gap is open.",
  );
}

const warnings = (receiver) =>
  receiver.warnings.length > 0 &&
  noticeList(receiver.warnings.map((text) => ({ tone: "warn", text })));

function charts(receiver, model) {
  const { problem } = model.history;
  if (problem) return h("p", { class: "quiet" }, `The charts cannot be read. ${problem}`);
  return [queueSeries(receiver), rateSeries(receiver.stream)].map((series) => chart(model, series));
}

function busiestTables({ operations }) {
  const counts = new Map();
  for (const { table, count } of operations) counts.set(table, (counts.get(table) ?? 0) + count);
  const busiest = [...counts].sort((a, b) => b[1] - a[1]).slice(0, MAX_TABLES);
  return busiest.map(([table, count]) => `${table} (${roughly(count)})`).join(", ");
}

function facts(receiver, { now }) {
  const { stream, members, checkpoint_up, dead_letters: letters, report } = receiver;
  const revisions = new Map(Object.entries(receiver.committed_revisions));
  const hidden = stream.origins.length - MAX_ORIGINS;
  const group = [
    ["Group", receiver.group],
    ["Members", members === null ? unknown() : number(members)],
  ];
  const rows = [
    ...(receiver.position ? positionFacts(receiver.position) : group),
    ...stream.origins.slice(0, MAX_ORIGINS).map(({ origin, received }) => [
      `Origin ${origin}`,
      `committed ${revisions.get(origin) ?? "unknown"}, received ${received}`,
    ]),
    ...completenessFacts(receiver, now),
    ...retentionFacts(receiver),
    hidden > 0 && ["Not shown", counted(hidden, "origin")],
    stream.operations.length > 0 && ["Busiest tables", busiestTables(stream)],
    checkpoint_up !== null && ["Checkpoint", checkpoint_up ? "is being read" : "cannot be read"],
    letters && ["Dead letters", `${letters.held ?? "unknown"} held in ${letters.topic}`],
    report && ["Last report", ago(report.at, now)],
  ];
  return h(
    "dl",
    { class: "facts" },
    rows.filter(Boolean).map(([term, value]) => [
      h("dt", { class: term.length > MAX_TERM ? "long" : "" }, term),
      h("dd", {}, value),
    ]),
  );
}
