// Small charts of the last minutes. The line breaks where the value was unknown.

import { h, svg } from "./dom.js";
import { ago, duration, roughly } from "./words.js";

const MIN_SPAN = 60;
const WIDTH = 1000;
const HEIGHT = 200;

const span = ({ times }) => Math.max(MIN_SPAN, times.at(-1) - times[0] || 0);
const known = (values) => values.filter((value) => value !== null);

// A chart's top is never below `minTop`, so that a handful of records does not look like a crisis.
export const queueSeries = ({ history, queue, gaps }) => ({
  name: "Records queued",
  values: history ? [...history.queue, queue.depth] : [],
  gaps: history ? [...history.gap, gaps.length > 0] : [],
  minTop: 25,
});

export const rateSeries = ({ history }) => ({
  name: "Changesets per second",
  values: history?.rate ?? [],
  gaps: [],
  minTop: 5,
});

export function sparkline(history, { name, values, gaps, minTop }) {
  const { times, step } = history;
  const peak = Math.max(0, ...known(values));
  const [end, seconds, top] = [times.at(-1), span(history), Math.max(peak, minTop)];
  const x = (index) => Math.round(WIDTH * (1 - (end - times[index]) / seconds));
  const y = (index) => Math.round(HEIGHT * (1 - values[index] / top));
  const runs = (test) => {
    const found = [];
    values.forEach((_, index) => {
      if (!test(index)) return;
      const continuesRun = index > 0 && test(index - 1) && times[index] - times[index - 1] < 3 * step;
      if (continuesRun) found.at(-1).push(index);
      else found.push([index]);
    });
    return found;
  };
  const lines = runs((index) => values[index] !== null);
  const paths = lines.map((run) => `M${run.map((i) => `${x(i)} ${y(i)}`).join("L")}h0`);
  const areas = lines.map((run, index) => `${paths[index]}V${HEIGHT}H${x(run[0])}z`);
  const band = (run) => {
    const from = x(Math.max(run[0] - 1, 0));
    return `M${from} 0H${x(run.at(-1))}V${HEIGHT}H${from}z`;
  };
  const about = known(values).length ? `at most ${roughly(peak)}` : "unknown";
  return svg(
    "svg",
    {
      class: "sparkline",
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": `${name}, last ${duration(seconds)}: ${about}`,
    },
    svg("path", { class: "band", d: runs((index) => gaps[index]).map(band).join("") }),
    svg("path", { class: "area", d: areas.join("") }),
    svg("path", { class: "line", d: paths.join("") }),
  );
}

export function chart({ history, isStale, now }, series) {
  const end = history.times.at(-1);
  const { name, values, gaps } = series;
  const peak = known(values).length ? `peak ${roughly(Math.max(...known(values)))}` : "no data";
  return h(
    "figure",
    { class: "chart" },
    h("figcaption", {}, name, h("span", { class: "quiet" }, peak)),
    sparkline(history, series),
    h(
      "div",
      { class: "axis quiet" },
      h("span", {}, ago(end - span(history), isStale ? now : end)),
      gaps.includes(true) && h("span", { class: "legend" }, "gap open"),
      h("span", {}, isStale ? ago(end, now) : "now"),
    ),
  );
}
