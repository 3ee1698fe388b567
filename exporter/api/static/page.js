// A section is a function from the model to elements, or to nothing. They appear in SECTIONS' order.

import { patch } from "./lib/dom.js";
import { follow, model } from "./lib/feed.js";
import { datastreams } from "./sections/datastreams.js";
import { events } from "./sections/events.js";
import { merges } from "./sections/merges.js";
import { notices } from "./sections/notices.js";
import { receivers } from "./sections/receivers.js";
import { repairs, vaults } from "./sections/repairs.js";
import { risks } from "./sections/risks.js";
import { streams } from "./sections/streams.js";
import { freshness, judge, verdict } from "./sections/verdict.js";

const SECTIONS = [notices, receivers, repairs, merges, risks, streams, vaults, datastreams, events];

follow(() => {
  const judged = judge(model);
  document.title = `${judged.headline} · tlsync`;
  document.body.classList.toggle("stale", model.isStale);
  patch(document.querySelector("#freshness"), [freshness(model)]);
  const sections = model.status ? SECTIONS.map((section) => section(model)) : [];
  patch(document.querySelector("main"), [verdict(judged), sections]);
});
