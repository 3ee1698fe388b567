// A row for each GoldenGate data stream: the sidecar's own socket, and what the service says.

import { h } from "../lib/dom.js";
import { cell, tableSection } from "../lib/rows.js";
import { badge } from "../lib/states.js";
import { ago, number, unknown } from "../lib/words.js";

export function datastreams(model) {
  const streams = model.status.streams.filter((stream) => stream.socket);
  if (!streams.length) return null;
  return tableSection(
    "datastreams",
    "The sidecar's sockets to GoldenGate",
    ["Socket", "Stream", "Position (hash)", "Reconnects", "Last change", "Service"],
    streams.map((stream) => row(stream, model)),
  );
}

function state({ up, socket, failure }) {
  if (socket.halt) return { word: "Halted", tone: "bad", shape: "stop" };
  if (!up) return { word: "Down", tone: failure ? "bad" : "unknown" };
  if (socket.silent) return { word: "Silent", tone: "warn", shape: "late" };
  return { word: "Open", tone: "good" };
}

function row(stream, { now, isStale }) {
  const { position, change_at, quality } = stream.socket;
  return h(
    "li",
    { key: stream.name, class: "row" },
    badge(state(stream), isStale),
    h("h3", {}, stream.name, h("span", { class: "quiet" }, quality && ` ${quality}`)),
    cell("Position (hash)", position ?? "–"),
    cell("Reconnects", number(stream.reconnects)),
    cell("Last change", change_at === null ? "–" : ago(change_at, now)),
    cell("Service", stream.socket.status ?? unknown()),
  );
}

// The rows of a receiver's panel that replace its group and members on a data stream.
export function positionFacts({ position, placed, connected }) {
  return [
    ["Position (hash)", position === null ? unknown() : `${position}${placed ? "" : ", not placed"}`],
    connected !== null && ["Its own socket", connected ? "connected" : "not connected"],
  ];
}
