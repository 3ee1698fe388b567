// The one line to read first: is anything missing or stuck?

import { h } from "../lib/dom.js";
import { awaitsCheckpoint, icon, stateOf, STATES } from "../lib/states.js";
import { ago, counted, timestamp, number } from "../lib/words.js";
import { failingMerges } from "./merges.js";
import { noticesOf } from "./notices.js";

export function summarize(model) {
  const { status, receivers, now, isStale, problem } = model;
  if (!status) {
    return { tone: "unknown", headline: problem ? "No data" : "Loading", more: problem ?? "" };
  }
  if (isStale) {
    const cause = problem ?? "The sidecar has given nothing newer.";
    const more = `${cause} Below is how things stood at ${timestamp(status.at, now)}.`;
    return { tone: "unknown", headline: "This page is out of date", more };
  }
  const [tone, headline] = finding(model);
  return { tone, headline, more: stateCounts(status, receivers) };
}

// "crm on orders", "2 receivers on orders" or "3 receivers on 2 streams".
function who(some, noun = "receiver") {
  const streams = [...new Set(some.map(({ stream }) => stream.name))];
  const where = streams.length > 1 ? counted(streams.length, "stream") : streams[0];
  return `${some.length > 1 ? counted(some.length, noun) : some[0].name} on ${where}`;
}

const are = (some, noun) => `${who(some, noun)} ${some.length > 1 ? "are" : "is"}`;

// Returns the tone and headline of the most serious finding.
function finding(model) {
  const { status, receivers: all } = model;
  const receivers = all.filter((each) => !each.quiet || each.stop);
  const inState = (...states) => receivers.filter((each) => states.includes(stateOf(each)));
  const notices = noticesOf(model);
  const failures = notices.filter((notice) => notice.tone === "bad");
  const warned = [...notices, ...receivers.flatMap((each) => each.warnings)];
  const findings = [
    ["bad", receivers.filter((each) => each.gaps.length), (s) => `${are(s)} missing changesets`],
    ["bad", inState("told"), (some) => `${are(some)} told to stop, and may still be running`],
    ["bad", inState("stopped"), (some) => `${are(some)} stopped`],
    ["bad", inState("absent", "stalled"), (some) => `${are(some)} stuck`],
    ["bad", failures, (some) => some[0].headline],
    ["bad", failingMerges(status), (some) => `${are(some, "job")} not merged`],
    ["unknown", inState("unknown"), (some) => `Cannot tell for ${who(some)}`],
    ["warn", receivers.filter(awaitsCheckpoint), (s) => `${are(s)} not past an acknowledged gap`],
    ["warn", inState("lagging", "waiting"), (some) => `${are(some)} behind`],
    ["warn", warned, (some) => `No gap found, but ${counted(some.length, "warning")}`],
  ];
  const [tone, some, say] = findings.find(([, some]) => some.length) ?? [];
  if (tone) return [tone, say(some)];
  if (!all.length) return ["unknown", "No receiver is being watched"];
  const troubled = all.filter((each) => each.state !== "ok").length;
  if (troubled) return ["warn", `Only ${counted(troubled, "quiet receiver")} to look at`];
  return ["good", "No gap is open, and nothing is stuck"];
}

function stateCounts({ streams }, receivers) {
  const phrases = { gap: "with a gap and no stop", told: "told to stop", ok: "OK" };
  const counts = Object.keys(STATES).flatMap((state) => {
    const count = receivers.filter((each) => stateOf(each) === state).length;
    return count ? `${number(count)} ${phrases[state] ?? state}` : [];
  });
  const all = `${counted(receivers.length, "receiver")} on ${counted(streams.length, "stream")}`;
  return counts.length ? `${all}: ${counts.join(", ")}.` : `${all}.`;
}

export const verdict = ({ tone, headline, more }) =>
  h(
    "section",
    { class: `verdict ${tone}` },
    icon(tone),
    h("div", {}, h("h1", { "aria-live": "polite" }, headline), h("p", {}, more)),
  );

export function freshness({ status, isStale, now }) {
  if (!status) return "";
  return isStale ? `Stale: updated ${ago(status.at, now)}` : `Live, ${timestamp(now, now)}`;
}
