// Each open gap, as a diagram of its chain: the missing revisions, and the receiver's position.

import { withCode } from "../lib/commands.js";
import { h } from "../lib/dom.js";
import { ago, counted, gapRange, NOTHING } from "../lib/words.js";

const MAX_GAPS = 3;
const MAX_LISTED_REVISIONS = 4;
const MAX_HORIZONTAL_DIGITS = 8;

const CAUSE_LABELS = { conflict: "used twice", inconsistent: "out of order", deleted: "deleted" };

export function gaps(receiver, { now }) {
  const hidden = receiver.gaps.length - MAX_GAPS;
  return [
    receiver.gaps.slice(0, MAX_GAPS).map((gap) =>
      h(
        "div",
        { key: gap.id, class: "gap" },
        h(
          "h4",
          {},
          `Gap ${gap.id}`,
          h("span", { class: "quiet" }, ` opened ${ago(gap.opened_at, now)}`),
        ),
        diagram(gap, receiver),
        h("p", {}, `${gap.summary} `, h("strong", {}, withCode(gap.repair))),
      ),
    ),
    hidden > 0 && h("p", {}, `And ${counted(hidden, "later gap")}, which the steps cover too.`),
  ];
}

function diagram(gap, receiver) {
  const isShort = (gap.through ?? "").length <= MAX_HORIZONTAL_DIGITS;
  const attributes = { class: isShort ? "chain short" : "chain", "aria-label": "The chain" };
  return h("ol", attributes, chain(gap, receiver).map(link));
}

function chain(gap, { name, committed_revisions, stream }) {
  const here = `${name} is here`;
  const hole = { label: lost(gap), note: CAUSE_LABELS[gap.cause] ?? "missing", isHole: true };
  const start = gap.after === NOTHING ? NOTHING : undefined;
  const committed = new Map(Object.entries(committed_revisions)).get(gap.origin) ?? start;
  const hasPassed = gap.state === "passed";
  const unknownPosition = { label: "…", note: "revision unknown", here };
  if (gap.origin === null) return hasPassed ? [hole, unknownPosition] : [unknownPosition, hole];

  // A later note for the same revision replaces an earlier one.
  const received = stream.origins.find((each) => each.origin === gap.origin)?.received;
  const revealedBy = gap.revealed_by;
  const notes = new Map([
    [committed, "committed"],
    [received, "newest"],
    [revealedBy?.revision, revealedBy?.previous ? `needs ${revealedBy.previous}` : "revealed it"],
    [gap.after, gap.after === NOTHING ? "nothing before" : "last before the gap"],
  ]);
  notes.delete(undefined);
  const [after, through] = [BigInt(gap.after), BigInt(gap.through)];
  const isPlaced = committed !== undefined && (!hasPassed || BigInt(committed) > after);
  const links = [...notes]
    .map(([revision, note]) => ({
      order: BigInt(revision),
      label: revision === NOTHING ? "start" : revision,
      note,
      here: isPlaced && revision === committed && here,
    }))
    .sort((a, b) => (a.order < b.order ? -1 : 1));
  hole.here = links.find(({ order, here }) => here && order > after && order <= through)?.here;
  return [
    !isPlaced && !hasPassed && unknownPosition,
    ...links.filter(({ order }) => order <= after),
    hole,
    ...links.filter(({ order }) => order > through),
    !isPlaced && hasPassed && unknownPosition,
  ].filter(Boolean);
}

// The sidecar names the revisions only where it saw them, and then at most the first thousand.
function lost(gap) {
  const isShort = gap.missing?.length <= MAX_LISTED_REVISIONS && gap.missing.at(-1) === gap.through;
  return isShort ? gap.missing.join(", ") : gapRange(gap).replace("revisions ", "");
}

const link = ({ label, note, here, isHole }) =>
  h(
    "li",
    { class: `link${isHole ? " hole" : ""}` },
    h("span", { class: "revision" }, label),
    h("span", { class: "note" }, note),
    here && h("span", { class: "here" }, here),
  );
