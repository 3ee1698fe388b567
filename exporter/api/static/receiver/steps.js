// The steps of a receiver's latest incident, each ticked once it is done.

import { commandList, withCode } from "../lib/commands.js";
import { h } from "../lib/dom.js";
import { extra } from "../lib/feed.js";
import { icon, isRecent, needsRepair } from "../lib/states.js";

const isToDo = ({ done, needed = true }) => needed && !done;

export function steps(receiver, { status }) {
  const { stream, name, ended_gaps, stops_total } = receiver;
  if (!needsRepair(receiver) && !ended_gaps.length && !stops_total) return null;
  const [streamName, ownName] = [stream.name, name].map(encodeURIComponent);
  const { value, problem } = extra(`api/v1/streams/${streamName}/receivers/${ownName}/recovery`);
  const checklist = value?.checklist ?? [];
  const next = checklist.find(isToDo);
  const isOver = !next && !needsRepair(receiver);
  if (!checklist.length && (value || isOver)) return null;
  // An old incident is folded. One that ends while it is being read stays open.
  return h(
    "details",
    { class: "recovery", open: (!isOver || isRecent(receiver, status.at)) && "" },
    h(
      "summary",
      { onclick: (event) => isOver || event.preventDefault() },
      h("h4", {}, isOver ? "What was done in its last incident" : "What to do"),
    ),
    problem && h("p", {}, h("strong", {}, `The steps cannot be read. ${problem}`)),
    h("ol", { class: "steps" }, checklist.map((each) => step(each, each === next))),
    next &&
      h(
        "p",
        { class: "hint quiet" },
        "The tlsync commands need a token in ",
        h("code", {}, "TLSYNC_TOKEN"),
        ". ",
        h("a", { href: "docs/runbook.md#tlsyncgap" }, "The runbook on gaps"),
      ),
  );
}

// The steps of a repair by the sidecar have no `kind`, and keep their titles.
export function step(each, isNext) {
  const { title, detail, commands, done, kind = title, subject } = each;
  const isDropped = !done && !isToDo(each);
  const mark = (done && "Done") || (isDropped && "No longer needed") || (isNext && "Next");
  return h(
    "li",
    {
      key: `${kind} ${subject}`,
      class: (done && "done") || (isDropped && "dropped"),
      "aria-current": isNext && "step",
    },
    done && icon("good"),
    h("h5", {}, title, mark && h("span", { class: "mark" }, ` ${mark}`)),
    isToDo(each) && [detail && h("p", {}, withCode(detail)), commandList(commands, title)],
  );
}
