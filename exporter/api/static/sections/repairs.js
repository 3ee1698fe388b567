// A repair that is running or has just ended, step by step, and a row for each vault.

import { withCode } from "../lib/commands.js";
import { h } from "../lib/dom.js";
import { cell, tableSection } from "../lib/rows.js";
import { badge, RECENT } from "../lib/states.js";
import { ago, bytes, number, unknown } from "../lib/words.js";
import { step } from "../receiver/steps.js";

const OUTCOMES = {
  repaired: { word: "Repaired", tone: "good" },
  copied: { word: "Copied", tone: "good" },
  refused: { word: "Refused", tone: "bad" },
  failed: { word: "Failed", tone: "bad" },
};

export function repairs({ status, now, isStale }) {
  const isShown = ({ latest, has_failed }) =>
    latest && (has_failed || status.at - (latest.ended_at ?? status.at) < RECENT);
  const streams = status.streams.filter((stream) => stream.repairs && isShown(stream.repairs));
  if (!streams.length) return null;
  return h(
    "section",
    { class: "repairs" },
    h("header", {}, h("h2", {}, "Repairs")),
    streams.map((stream) => repair(stream, now, isStale)),
  );
}

function repair({ name, repairs: { latest } }, now, isStale) {
  const running = { word: latest.needs_person ? "Needs you" : "Running", tone: "warn" };
  const who = latest.automatic ? "by itself" : `by ${latest.who}`;
  const next = latest.outcome === null && latest.steps.findLast((each) => !each.done);
  return h(
    "div",
    { key: name, class: "card repair" },
    badge(OUTCOMES[latest.outcome] ?? running, isStale),
    h("h3", {}, name, h("span", { class: "quiet" }, ` begun ${who} ${ago(latest.started_at, now)}`)),
    latest.message && h("p", {}, withCode(latest.message)),
    h("ol", { class: "steps" }, latest.steps.map((each) => step(each, each === next))),
  );
}

export function vaults({ status, isStale }) {
  const streams = status.streams.filter((stream) => stream.vault);
  if (!streams.length) return null;
  return tableSection(
    "vaults",
    "Vaults",
    ["Vault", "Stream", "Records held", "Not held", "On disk", "Limit"],
    streams.map((stream) => row(stream, isStale)),
  );
}

function state({ problem, uncovered_records }) {
  if (problem || uncovered_records) return { word: "Not covering", tone: "warn" };
  if (uncovered_records === null) return { word: "Unknown", tone: "unknown" };
  return { word: "Covering", tone: "good" };
}

function row({ name, vault }, isStale) {
  const known = (value, format) => (value === null ? unknown() : format(value));
  return h(
    "li",
    { key: name, class: "row" },
    badge(state(vault), isStale),
    h("h3", {}, name, h("span", { class: "quiet" }, vault.encrypted && " encrypted")),
    cell("Records held", known(vault.records, number)),
    cell("Not held", known(vault.uncovered_records, number)),
    cell("On disk", known(vault.bytes, bytes)),
    cell("Limit", bytes(vault.max_bytes)),
  );
}
