// Says so when the address narrows the page to one stream, or names what does not exist.

import { address, linkedReceiver, pushAddress } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { redraw } from "../lib/feed.js";

// The model with only the stream that the address asks for, if there is such a stream.
export function narrowed(model) {
  const only = model.status.streams.find(({ name }) => name === address().onlyStream);
  if (!only) return model;
  const receivers = model.receivers.filter(({ stream }) => stream === only);
  return { ...model, status: { ...model.status, streams: [only] }, receivers };
}

export function brokenLink({ status, receivers }) {
  const { stream, receiver } = address();
  if (stream !== null && !status.streams.some(({ name }) => name === stream)) {
    return `This sidecar has no stream “${stream}”.`;
  }
  if (receiver === null || linkedReceiver(receivers)) return null;
  if (stream !== null) return `The stream “${stream}” has no receiver “${receiver}”.`;
  const isAmbiguous = receivers.some(({ name }) => name === receiver);
  return `${isAmbiguous ? "Several streams have a" : "This sidecar has no"} receiver “${receiver}”.`;
}

export function scope(model) {
  const { onlyStream } = address();
  const isNarrowed = onlyStream !== null && model.status.streams.length > 1;
  const text = brokenLink(model) ?? (isNarrowed && `Only the stream “${onlyStream}” is shown below.`);
  const onclick = () => {
    pushAddress({ receiver: null, onlyStream: null });
    redraw();
  };
  return (
    text &&
    h(
      "section",
      { class: "scope card" },
      h("p", { role: "status" }, text),
      h("button", { class: "plain", onclick }, "Show all"),
    )
  );
}
