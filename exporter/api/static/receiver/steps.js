// The recovery plan, with commands to copy.

import { h } from "../lib/dom.js";
import { base, extra, redraw } from "../lib/feed.js";
import { icon } from "../lib/states.js";

const COPIED_MS = 2000;

let copied = null;

export function steps({ stream, name, gaps, stop, accepted }) {
  if (!gaps.length && !stop && !accepted.length) return null;
  const [streamName, ownName] = [stream.name, name].map(encodeURIComponent);
  const { value, problem } = extra(`api/v1/streams/${streamName}/receivers/${ownName}/recovery`);
  if (value?.steps.length === 0 || (!value && !gaps.length && !stop)) return null;
  const next = value?.steps.find((step) => !step.done);
  return h(
    "div",
    { class: "recovery" },
    h("h4", {}, "What to do"),
    problem && h("p", {}, h("strong", {}, `The steps cannot be read. ${problem}`)),
    value && [
      h("ol", { class: "steps" }, value.steps.map((each) => step(each, each === next))),
      h(
        "p",
        { class: "hint quiet" },
        "The tlsync commands need ",
        h("code", {}, `TLSYNC_URL=${base.slice(0, -1)}`),
        " and a token in ",
        h("code", {}, "TLSYNC_TOKEN"),
        ".",
      ),
    ],
  );
}

export const step = ({ title, detail, commands, done }, isNext) =>
  h(
    "li",
    { key: title, class: done ? "done" : null, "aria-current": isNext && "step" },
    done && icon("good"),
    h("h5", {}, title, (done || isNext) && h("span", { class: "mark" }, done ? " Done" : " Next")),
    !done && [detail && h("p", {}, detail), commands.map(command)],
  );

export function command(text) {
  // navigator.clipboard exists only under HTTPS, and a sidecar often has none.
  const onclick = (event) => {
    getSelection().selectAllChildren(event.currentTarget.previousSibling);
    copied = document.execCommand("copy") ? text : null;
    redraw();
    setTimeout(() => {
      if (copied === text) copied = null;
      redraw();
    }, COPIED_MS);
  };
  return h(
    "div",
    { key: text, class: "command" },
    h("code", {}, text),
    h("button", { onclick, "aria-live": "polite" }, copied === text ? "Copied" : "Copy"),
  );
}
