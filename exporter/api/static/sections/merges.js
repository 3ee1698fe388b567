// Each daily merge: how its last full day stands, the root cause, and the remedy.

import { withCode } from "../lib/commands.js";
import { h } from "../lib/dom.js";
import { badge } from "../lib/states.js";
import { ago, counted, timestamp, number, unknown } from "../lib/words.js";

// Causes are listed worst first.
const CAUSES = {
  failed: { word: "Failed", tone: "bad" },
  blocked: { word: "Blocked", tone: "bad", shape: "stop" },
  gap: { word: "Gap", tone: "bad" },
  dry_run: { word: "Dry run", tone: "bad" },
  slow: { word: "Slow", tone: "warn", shape: "late" },
  unknown: { word: "Unknown", tone: "unknown" },
  waiting_for_full_load: { word: "Waiting", tone: "warn", shape: "late" },
  waiting_for_stream: { word: "Waiting", tone: "warn", shape: "late" },
  ready: { word: "Not run", tone: "warn", shape: "late" },
  running: { word: "Running", tone: "good", shape: "late" },
  untracked: { word: "Not begun", tone: "unknown" },
  done: { word: "Merged", tone: "good" },
};

const rank = (job) => Object.keys(CAUSES).indexOf(job.latest.cause);

const jobsOf = ({ streams }) => streams.flatMap((stream) => stream.jobs.map((job) => ({ ...job, stream })));

export const failingMerges = (status) =>
  jobsOf(status).filter((job) => job.is_late || CAUSES[job.latest.cause].tone === "bad");

export function merges({ status, now, isStale }) {
  const jobs = jobsOf(status).sort((a, b) => rank(a) - rank(b));
  if (!jobs.length) return null;
  return h(
    "section",
    { class: "merges" },
    h("header", {}, h("h2", {}, "Daily merges")),
    h("ul", { class: "card notice-list" }, jobs.map((job) => item(job, now, isStale))),
  );
}

// The completeness rows of a receiver's panel.
export function completenessFacts({ completeness }, now) {
  const { watermark, held_by, is_assumed, is_measurable, full_load: load } = completeness;
  const through = () => `${timestamp(watermark, now)}, ${ago(watermark, now)}${is_assumed ? " (assumed)" : ""}`;
  const value = watermark === null ? unknown() : through();
  return [
    is_measurable && ["Has everything through", h("span", { title: held_by }, value)],
    load.is_expected && ["Full load", load.is_done ? `done, ${counted(load.loaded, "table")}` : load.detail],
  ];
}

function item(job, now, isStale) {
  const { cause, summary, remedy, deadline } = job.latest;
  const style = job.is_late ? { ...CAUSES[cause], tone: "bad" } : CAUSES[cause];
  const facts = [
    `${job.receiver} on ${job.stream.name}`,
    `days in ${job.zone}`,
    !["done", "untracked"].includes(cause) && `due ${timestamp(deadline, now)}`,
    job.calls_left !== null && `DataWorks calls left: ${number(job.calls_left)}`,
  ];
  return h(
    "li",
    { key: job.name },
    badge(style, isStale),
    h(
      "div",
      { class: "merge" },
      h("h3", {}, job.name, job.is_late && h("span", { class: "late" }, " has missed a deadline")),
      h("p", {}, withCode(summary)),
      remedy && h("p", {}, h("strong", {}, "What to do: "), withCode(remedy)),
      h("p", { class: "quiet" }, facts.filter(Boolean).join(" · ")),
    ),
  );
}
