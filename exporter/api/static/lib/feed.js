// Polls the sidecar's API into `model`, and tracks how old the data is.

import { base } from "./address.js";

const INTERVAL_MS = 2000;
const TIMEOUT_MS = 8000;
const STALE_AFTER = 10; // Seconds. The sidecar takes a snapshot every second.
const NO_HISTORY = { times: [], streams: [] };

export const model = {
  status: null, // The body of /api/v1/status.
  history: null, // Its times end with the present, so that a chart agrees with its row.
  receivers: [], // Of all streams, each with its `key`, `stream` and `history`.
  problem: null,
  now: 0, // By the sidecar's clock. Ages count from it, so they go on while the data is stale.
  isStale: false,
};

let render;
let clockOffset; // The sidecar's clock minus the browser's.
let fetchedHistory = NO_HISTORY;
let requestedPaths = new Set();
const extras = new Map();

const seconds = () => Date.now() / 1000;

export function startPolling(onChange) {
  render = onChange;
  document.addEventListener("visibilitychange", redraw);
  redraw();
  pollStatus();
  pollHistory();
}

export function redraw() {
  const age = model.status ? seconds() + clockOffset - model.status.at : 0;
  model.isStale = model.problem !== null || age > STALE_AFTER;
  model.now = model.status?.at + (model.isStale ? age : 0);
  requestedPaths = new Set();
  render();
  for (const path of extras.keys()) if (!requestedPaths.has(path)) extras.delete(path);
}

// Returns the {value} or {problem} of another API route. It is polled while each render asks for it.
export function extra(path) {
  requestedPaths.add(path);
  if (!extras.has(path)) {
    extras.set(path, {});
    read(path);
  }
  return extras.get(path);
}

async function read(path) {
  const entry = extras.get(path);
  if (entry.isReading) return;
  entry.isReading = true;
  try {
    Object.assign(entry, { value: (await get(path)).body, problem: null });
  } catch (error) {
    entry.problem = error.message;
  }
  entry.isReading = false;
  redraw();
}

async function pollStatus() {
  const watchdog = setInterval(redraw, INTERVAL_MS); // The data ages while an answer is awaited.
  try {
    const { body, date } = await get("api/v1/status");
    clockOffset ??= (date || body.at) - seconds(); // Until the history gives the exact time.
    updateModel(body, fetchedHistory);
    model.problem = null;
    for (const path of extras.keys()) read(path);
  } catch (error) {
    model.problem = error.message;
  }
  clearInterval(watchdog);
  setTimeout(pollStatus, INTERVAL_MS);
  redraw();
}

// Apart from the status, so that a failure or a delay here costs only the charts.
async function pollHistory() {
  try {
    fetchedHistory = (await get("api/v1/history")).body;
    clockOffset = fetchedHistory.now - seconds();
    if (model.status && !model.problem) updateModel(model.status, fetchedHistory);
  } catch (error) {
    // This shows with the next status. If the sidecar is gone, the page keeps its last charts.
    fetchedHistory = { ...NO_HISTORY, problem: error.message };
  }
  setTimeout(pollHistory, fetchedHistory.step * 1000 || INTERVAL_MS);
  redraw();
}

function updateModel(status, history) {
  const named = (list, name) => list?.find((each) => each.name === name);
  const receivers = status.streams.flatMap((stream) => {
    stream.history = named(history.streams, stream.name);
    return stream.receivers.map((receiver) => ({
      ...receiver,
      key: `${stream.name}\t${receiver.name}`, // No name can hold a tab.
      stream,
      history: named(stream.history?.receivers, receiver.name),
    }));
  });
  const times = [...history.times, Math.max(status.at, ...history.times)];
  Object.assign(model, { status, history: { ...history, times }, receivers });
}

async function get(path) {
  const response = await fetch(base + path, { signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(
    () => Promise.reject(new Error("The sidecar does not answer.")),
  );
  const body = await response.json().catch(() => null);
  if (response.ok && body) return { body, date: Date.parse(response.headers.get("Date")) / 1000 };
  throw new Error(body?.error ?? `The answer, with status ${response.status}, is not a sidecar's.`);
}
