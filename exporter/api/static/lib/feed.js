// Polls the sidecar's API into `model`, and tracks how old the data is.

const INTERVAL_MS = 2000;
const TIMEOUT_MS = 8000;
const STALE_AFTER = 10; // Seconds. The sidecar takes a snapshot every second.

// The page's URL without any user and password, because fetch refuses URLs that have them.
export const base = new URL(".", location.origin + location.pathname).href;

export const model = {
  status: null, // The body of /api/v1/status.
  history: null, // Its times end with the present, so that a chart agrees with its row.
  receivers: [], // Of all streams, each with its `key`, `stream` and `history`.
  problem: null,
  age: 0,
  isStale: false,
};

let render;
let clockOffset = 0; // The sidecar's clock minus the browser's.
let fetchedHistory;
let asked = new Set();
const extras = new Map();

const seconds = () => Date.now() / 1000;

export function follow(onChange) {
  render = onChange;
  document.addEventListener("visibilitychange", redraw);
  redraw();
  poll();
}

export function redraw() {
  model.age = model.status ? seconds() + clockOffset - model.status.at : 0;
  model.isStale = model.problem !== null || model.age > STALE_AFTER;
  asked = new Set();
  render();
  for (const path of extras.keys()) if (!asked.has(path)) extras.delete(path);
}

// Returns the {value} or {problem} of another API route. It is polled while each render asks for it.
export function extra(path) {
  asked.add(path);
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
    Object.assign(entry, { value: await get(path), problem: null });
  } catch (error) {
    entry.problem = error.message;
  }
  entry.isReading = false;
  redraw();
}

async function poll() {
  const watchdog = setInterval(redraw, INTERVAL_MS); // The data ages while an answer is awaited.
  try {
    const [status, history] = await Promise.all([get("api/v1/status"), latestHistory()]);
    const times = [...history.times, Math.max(status.at, ...history.times)];
    const receivers = joined(status, history);
    Object.assign(model, { status, history: { ...history, times }, receivers, problem: null });
    for (const path of extras.keys()) read(path);
  } catch (error) {
    model.problem = error.message;
  }
  clearInterval(watchdog);
  setTimeout(poll, INTERVAL_MS);
  redraw();
}

async function latestHistory() {
  const old = fetchedHistory;
  if (old && Math.abs(seconds() + clockOffset - old.now) < old.step) return old;
  fetchedHistory = await get("api/v1/history");
  clockOffset = fetchedHistory.now - seconds();
  return fetchedHistory;
}

function joined(status, history) {
  const named = (list, name) => list?.find((each) => each.name === name);
  return status.streams.flatMap((stream) => {
    stream.history = named(history.streams, stream.name);
    return stream.receivers.map((receiver) => ({
      ...receiver,
      key: `${stream.name}\t${receiver.name}`, // No name can hold a tab.
      stream,
      history: named(stream.history?.receivers, receiver.name),
    }));
  });
}

async function get(path) {
  const response = await fetch(base + path, { signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(
    () => Promise.reject(new Error("The sidecar does not answer.")),
  );
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  throw new Error(body?.error ?? `The answer, with status ${response.status}, is not a sidecar's.`);
}
