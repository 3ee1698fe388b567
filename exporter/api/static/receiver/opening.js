// Which row is open. It is the one in the address, so only one is, and a link shows the same.

import { address, pushAddress, replaceAddress } from "../lib/address.js";
import { isRecent, needsRepair } from "../lib/states.js";

const dismissed = new Map(); // By row key: how many gaps it had had when a person closed a row.
let selfOpenedKey;

const gapCount = ({ gap_totals }) => Object.values(gap_totals).reduce((a, b) => a + b, 0);
const names = ({ stream, name }) => ({ stream: stream.name, receiver: name });

export function openRow(receiver) {
  selfOpenedKey = undefined;
  pushAddress(names(receiver));
}

// No other row opens in its place: only a later loss opens one.
export function closeRow(receivers, setAddress = pushAddress) {
  for (const each of receivers) dismissed.set(each.key, gapCount(each));
  setAddress({ receiver: null });
}

// Returns the open row. If there is none, the first of `shown` with a new loss or stop opens.
export function openByItself(open, shown, { receivers, status }) {
  const isAlone = receivers.length === 1;
  for (const each of receivers) if (!isAlone && !needsRepair(each)) dismissed.delete(each.key);
  // An unattended page must not stay on an incident that ended long ago.
  const isExpired =
    open && open.key === selfOpenedKey && !needsRepair(open) && !isRecent(open, status.at);
  if (address().receiver !== null && !isExpired) return open;
  const next = shown.find(
    (each) => (isAlone || needsRepair(each)) && dismissed.get(each.key) !== gapCount(each),
  );
  if (!next || next === open) return open;
  selfOpenedKey = next.key;
  replaceAddress(names(next));
  return next;
}
