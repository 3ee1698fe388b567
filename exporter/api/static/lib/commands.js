// Commands to copy. Those of tlsync get the address at which the browser reached the sidecar.

import { base } from "./address.js";
import { h } from "./dom.js";
import { redraw } from "./feed.js";

const COPIED_MS = 2000;

let copied = null;

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);

// The option comes before the names, because a name may follow "--", which ends the options.
// `tlsync vault` is left alone: `purge`, the one that messages name, opens files and has no --url.
const withUrl = (text) =>
  text.replace(/^tlsync (?!vault)(job )?[a-z]+/, (verb) => `${verb} --url ${quoted(base.slice(0, -1))}`);

// Browsers break a line after any hyphen, which would cut an option in two.
function code(text) {
  const parts = withUrl(text).split(/(--[\w-]+)/);
  return h("code", {}, parts.map((part, index) => (index % 2 ? h("span", { class: "option" }, part) : part)));
}

// The sidecar's messages put commands between backticks. Show those as code.
export const withCode = (text) =>
  text.split("`").map((part, index) => (index % 2 ? code(part) : part));

// `purpose` names the buttons for screen readers.
export const commandList = (texts, purpose) =>
  texts.map((text, index) =>
    command(text, `${texts.length > 1 ? `command ${index + 1}` : "the command"} for: ${purpose}`),
  );

function command(text, name) {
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
  const word = copied === text ? "Copied" : "Copy";
  return h(
    "div",
    { key: text, class: "command" },
    code(text),
    h("button", { onclick, "aria-label": `${word} ${name}`, "aria-live": "polite" }, word),
  );
}
