// What is wrong with the sidecar or a stream, and not with one receiver.

import { h } from "../lib/dom.js";
import { badge } from "../lib/states.js";
import { timestamp, number } from "../lib/words.js";

const SHOWN = 4;

export function noticesOf({ status, now }) {
  const { storage_problem, fault, warnings, streams: all } = status;
  const streams = all.filter((stream) => !stream.quiet);
  const failure = (about, text, headline) => ({ tone: "bad", about, text, headline });
  const warning = (about, text) => ({ tone: "warn", about, text });
  const trouble = ({ name, up, sender }) =>
    up && sender?.stalled ? `The sender of ${name} is stuck` : `${name} cannot be read`;
  const hold = (until) => until && `On hold until ${timestamp(until, now)}: a gap stops no receiver.`;
  return [
    failure("Sidecar", storage_problem, "The sidecar cannot save its state"),
    failure("Sidecar", fault, "The sidecar has had a fault"),
    ...streams.map((stream) => failure(stream.name, stream.failure, trouble(stream))),
    ...warnings.map((text) => warning("Sidecar", text)),
    ...streams.flatMap(({ name, warnings, held_until }) =>
      [...warnings, hold(held_until)].map((text) => warning(name, text)),
    ),
  ].filter((notice) => notice.text);
}

export const noticeList = (some) =>
  h(
    "ul",
    { class: "notice-list" },
    some.map(({ tone, about, text }) =>
      h(
        "li",
        {},
        badge({ tone, word: tone === "bad" ? "Failing" : "Warning" }),
        h("p", {}, about && h("strong", {}, `${about}: `), text),
      ),
    ),
  );

export function notices(model) {
  const all = noticesOf(model);
  const rest = all.slice(SHOWN);
  if (!all.length) return null;
  return h(
    "section",
    { class: "notices card", "aria-label": "Warnings" },
    noticeList(all.slice(0, SHOWN)),
    rest.length > 0 &&
      h("details", {}, h("summary", {}, `${number(rest.length)} more`), noticeList(rest)),
  );
}
