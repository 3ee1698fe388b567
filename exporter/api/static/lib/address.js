// What the page's address asks for: ?stream=S&receiver=R opens a row, ?stream=S alone shows only
// that stream, and filter=F holds the filter.

// The page's URL without any user and password, because fetch refuses URLs that have them.
export const base = new URL(".", location.origin + location.pathname).href;

export function address() {
  const query = new URLSearchParams(location.search);
  const [stream, receiver] = [query.get("stream") || null, query.get("receiver") || null];
  // A row that is opened while one stream is shown must not bring the others back.
  const onlyStream = receiver === null ? stream : (history.state?.onlyStream ?? null);
  return { stream, receiver, onlyStream, filter: query.get("filter") ?? "" };
}

// A click adds an entry to the browser's history. Typing, or a row that opens by itself, does not.
export const pushAddress = (changes) => history.pushState(...entry(changes));
export const replaceAddress = (changes) => history.replaceState(...entry(changes));

function entry(changes) {
  const { stream, receiver, onlyStream, filter } = { ...address(), ...changes };
  const query = Object.entries({ stream: receiver ? stream : onlyStream, receiver, filter })
    .filter(([, value]) => value)
    .map(([name, value]) => `${name}=${encodeURIComponent(value)}`)
    .join("&");
  return [{ onlyStream }, "", query ? `?${query}` : location.pathname];
}

export function linkedReceiver(receivers) {
  const { stream, receiver } = address();
  const found = receivers.filter(
    (each) => each.name === receiver && [null, each.stream.name].includes(stream),
  );
  return found.length === 1 ? found[0] : null;
}
