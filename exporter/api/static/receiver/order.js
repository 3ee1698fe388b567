// The order of the rows: worst first, but no row moves while the list is being read.

import { stateOf, STATES } from "../lib/states.js";

const RANKS = Object.keys(STATES);
const NAMES = new Intl.Collator("en", { numeric: true });

let places = new Map(); // By row key.

const isFailing = (receiver) => STATES[stateOf(receiver)].tone === "bad";

export const worstFirst = (receivers) =>
  receivers.toSorted(
    (a, b) =>
      !a.gaps.length - !b.gaps.length ||
      RANKS.indexOf(stateOf(a)) - RANKS.indexOf(stateOf(b)) ||
      !a.warnings.length - !b.warnings.length ||
      NAMES.compare(a.key, b.key),
  );

export const sortAgain = () => places.clear();

// Rows keep their places, and new ones come last. Only a failure moves up by itself, since the
// lesser states come and go.
export function inPlace(sorted, isBeingRead) {
  const place = ({ key }) => places.get(key) ?? places.size;
  const kept = sorted.toSorted((a, b) => place(a) - place(b));
  const hidesFailure = kept.some((each, index) => isFailing(each) !== isFailing(sorted[index]));
  const rows = hidesFailure && !isBeingRead ? sorted : kept;
  places = new Map(rows.map(({ key }, index) => [key, index]));
  return rows;
}
