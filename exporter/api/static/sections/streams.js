// A row for each stream: what the sidecar itself reads.

import { rateSeries, sparkline } from "../lib/chart.js";
import { h } from "../lib/dom.js";
import { cell, tableSection } from "../lib/rows.js";
import { badge } from "../lib/states.js";
import { ago, number, roughly, unknown } from "../lib/words.js";

export function streams(model) {
  const worstFirst = [...model.status.streams].sort((a, b) => a.up - b.up);
  return tableSection(
    "streams",
    "Streams",
    ["Source", "Stream", "Changesets", "Per second", "Newest", "Rate, last minutes"],
    worstFirst.map((stream) => row(stream, model)),
  );
}

function row(stream, { now, history, isStale }) {
  const rate = stream.up ? (stream.history?.rate.at(-1) ?? null) : null;
  const from = stream.socket ? stream.topic.split("/")[2] : stream.topic; // A URL's host.
  const topic = from !== stream.name && ` from ${from}`;
  const source = stream.up
    ? { word: "Reading", tone: "good" }
    : { word: "Not read", tone: stream.failure ? "bad" : "unknown" };
  return h(
    "li",
    { key: stream.name, class: "row" },
    badge(source, isStale),
    h("h3", {}, stream.name, h("span", { class: "quiet" }, topic)),
    cell("Changesets", number(stream.changesets)),
    cell("Per second", rate === null ? unknown() : roughly(rate)),
    cell("Newest", stream.received_at === null ? "–" : ago(stream.received_at, now)),
    sparkline(history, rateSeries(stream)),
  );
}
