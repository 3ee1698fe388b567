// A section is a function from the model to elements, or to nothing. They appear in SECTIONS' order.

import { address } from "./lib/address.js";
import { holdStill, patch } from "./lib/dom.js";
import { follow, model, redraw } from "./lib/feed.js";
import { datastreams } from "./sections/datastreams.js";
import { events } from "./sections/events.js";
import { merges } from "./sections/merges.js";
import { notices } from "./sections/notices.js";
import { receivers } from "./sections/receivers.js";
import { repairs, vaults } from "./sections/repairs.js";
import { risks } from "./sections/risks.js";
import { narrowed, scope } from "./sections/scope.js";
import { streams } from "./sections/streams.js";
import { freshness, judge, verdict } from "./sections/verdict.js";

const SECTIONS = [notices, receivers, repairs, merges, risks, streams, vaults, datastreams, events];

let isArriving = true; // At an address, whose row is yet to be scrolled to.

const openRow = () => document.querySelector(".receiver:has(> .panel)");

function draw() {
  const judged = judge(model);
  document.title = `${judged.headline} · tlsync`;
  document.body.classList.toggle("stale", model.isStale);
  patch(document.querySelector("#freshness"), [freshness(model)]);
  const shown = model.status && narrowed(model);
  const sections = shown && [scope(model), SECTIONS.map((section) => section(shown))];
  patch(document.querySelector("main"), [verdict(judged), sections]);
}

function reveal(row) {
  const { top } = row.getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) row.scrollIntoView();
}

history.scrollRestoration = "manual";
addEventListener("popstate", () => {
  isArriving = true;
  redraw();
});

follow(() => {
  const isLinked = isArriving && address().receiver !== null;
  holdStill(scrollY > 0 ? openRow() : null, draw); // At the top, the headline must stay in view.
  if (isLinked && openRow()) reveal(openRow());
  if (model.status) isArriving = false;
});
