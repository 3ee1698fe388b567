// A row for each receiver, worst first. A row opens into a panel.

import { address, linkedReceiver, replaceAddress } from "../lib/address.js";
import { queueSeries, sparkline } from "../lib/chart.js";
import { h, withoutShifting } from "../lib/dom.js";
import { redraw } from "../lib/feed.js";
import { cell, titles } from "../lib/rows.js";
import { awaitsCheckpoint, badge, stateOf, STATES } from "../lib/states.js";
import { counted, duration, gapRange, number, unknown } from "../lib/words.js";
import { closeRow, openByItself, openRow } from "../receiver/opening.js";
import { inPlace, sortAgain, worstFirst } from "../receiver/order.js";
import { panel } from "../receiver/panel.js";
import { brokenLink } from "./scope.js";

export function receivers(model) {
  if (!model.receivers.length) return null;
  const { filter } = address();
  const sorted = worstFirst(model.receivers);
  const linked = linkedReceiver(sorted);
  const found = sorted.filter((each) => matches(each, filter));
  const open = brokenLink(model) ? null : openByItself(linked, found, model);
  const isInUse = document.querySelector(".receivers .card:is(:hover, :focus-within)") !== null;
  const rows = inPlace(sorted, isInUse || (open !== null && open === linked));
  const shown = rows.filter((each) => each === open || matches(each, filter));
  return h(
    "section",
    { class: "receivers" },
    h(
      "header",
      {},
      h("h2", {}, "Receivers"),
      sortButton(rows.some((each, index) => each !== sorted[index])),
      (rows.length > 1 || filter !== "") && search(filter, open, model),
    ),
    h(
      "div",
      { class: "card" },
      titles("State", "Receiver", "Committed revision", "Queue", "Oldest", "Queue, last minutes"),
      h("ul", {}, shown.map((receiver) => item(receiver, receiver === open, model))),
      !shown.length && h("p", { class: "empty" }, `No receiver matches “${filter}”.`),
    ),
  );
}

// Every gap is found by "missing" too, since the row says that of each.
function matches(receiver, filter) {
  const { key, group, gaps, stop } = receiver;
  const text = [
    key,
    group,
    STATES[stateOf(receiver)].word,
    stop?.enforcement,
    ...gaps.map(({ id, cause, state }) => `gap missing ${id} ${cause} ${state}`),
    awaitsCheckpoint(receiver) ? "acknowledged gap" : "",
  ];
  const all = text.join(" ").toLowerCase();
  return filter.toLowerCase().split(/\s+/).every((word) => all.includes(word));
}

function search(filter, open, model) {
  const label = "Filter by name, stream, state or cause";
  const oninput = ({ target: { value } }) => {
    if (open && !matches(open, value)) closeRow(model.receivers, replaceAddress);
    replaceAddress({ filter: value });
    redraw();
  };
  const attributes = { type: "search", value: filter, placeholder: label, "aria-label": label };
  return h("input", { ...attributes, oninput });
}

function sortButton(isOutOfOrder) {
  const onclick = () => {
    sortAgain();
    redraw();
  };
  return isOutOfOrder && h("button", { class: "plain", onclick }, "Sort worst first");
}

function item(receiver, isOpen, model) {
  const { key, name, stream, queue } = receiver;
  const onclick = (event) => {
    if (!event.target.closest("button") && !getSelection().isCollapsed) return; // Text selection.
    if (isOpen) closeRow(model.receivers);
    else openRow(receiver);
    withoutShifting(event.currentTarget, redraw); // A row above it may close.
  };
  return h(
    "li",
    { key, class: "receiver" },
    h(
      "div",
      { class: "row", onclick },
      badge(STATES[stateOf(receiver)], model.isStale),
      h(
        "h3",
        {},
        h("button", { "aria-expanded": String(isOpen) }, name),
        " ",
        h("span", { class: "quiet" }, `on ${stream.name}`),
      ),
      cell("Committed", committed(receiver)),
      cell("Queue", depth(queue, stream)),
      cell("Oldest", oldest(queue, model.now)),
      sparkline(model.history, queueSeries(receiver)),
      !isOpen && summary(receiver),
    ),
    isOpen && panel(receiver, model),
  );
}

function committed({ committed_revisions: revisions, stream: { origins } }) {
  if (origins.length > 1) return counted(origins.length, "origin");
  if (!origins.length) return "–";
  const [{ origin, received }] = origins;
  if (!Object.hasOwn(revisions, origin)) return unknown();
  return [revisions[origin], h("span", { class: "quiet" }, ` of ${received}`)];
}

function depth(queue, { partitions }) {
  if (queue.depth === null) return unknown();
  const bound = partitions.every((each) => each.has_leader) ? "up to " : "at least ";
  return `${queue.exact ? "" : bound}${number(queue.depth)}`;
}

function oldest(queue, now) {
  if (queue.oldest_at !== null) return duration(now - queue.oldest_at);
  return queue.depth === 0 ? "–" : unknown();
}

function summary({ state, detail, gaps, stop, warnings }) {
  const { word } = STATES[stateOf({ state, stop })];
  const sentences = [
    gaps.length > 0 && `Missing ${gapRange(gaps[0])} (${gaps[0].cause}).`,
    gaps.length > 1 && `${counted(gaps.length, "gap")} in all.`,
    stop && `${word} by ${stop.who} (${stop.enforcement}): ${stop.reason}`,
    !gaps.length && !stop && state !== "ok" && detail,
    state === "ok" && warnings.length > 0 && `Warning: ${warnings[0]}`,
  ].filter(Boolean);
  return sentences.length > 0 && h("p", { class: "gist" }, sentences.join(" "));
}
