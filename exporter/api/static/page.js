// A section is a function from the model to elements, or to nothing. They appear in SECTIONS' order.

import { address } from "./lib/address.js";
import { patch, withoutShifting } from "./lib/dom.js";
import { model, redraw, startPolling } from "./lib/feed.js";
import { datastreams } from "./sections/datastreams.js";
import { events } from "./sections/events.js";
import { merges } from "./sections/merges.js";
import { notices } from "./sections/notices.js";
import { receivers } from "./sections/receivers.js";
import { repairs, vaults } from "./sections/repairs.js";
import { risks } from "./sections/risks.js";
import { narrowed, scope } from "./sections/scope.js";
import { streams } from "./sections/streams.js";
import { freshness, summarize, verdict } from "./sections/verdict.js";

const SECTIONS = [notices, receivers, repairs, merges, risks, streams, vaults, datastreams, events];

let isNewAddress = true; // The page has yet to scroll to the row that the address names.

const expandedRow = () => document.querySelector(".receiver:has(> .panel)");

function draw() {
  const summary = summarize(model);
  document.title = `${summary.headline} · tlsync`;
  document.body.classList.toggle("stale", model.isStale);
  patch(document.querySelector("#freshness"), [freshness(model)]);
  const shown = model.status && narrowed(model);
  const sections = shown && [scope(model), SECTIONS.map((section) => section(shown))];
  patch(document.querySelector("main"), [verdict(summary), sections]);
}

function reveal(row) {
  const { top } = row.getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) row.scrollIntoView();
}

history.scrollRestoration = "manual";
addEventListener("popstate", () => {
  isNewAddress = true;
  redraw();
});

startPolling(() => {
  const isLinked = isNewAddress && address().receiver !== null;
  // At the top of the page, the headline must stay in view.
  withoutShifting(scrollY > 0 ? expandedRow() : null, draw);
  if (isLinked && expandedRow()) reveal(expandedRow());
  if (model.status) isNewAddress = false;
});
