// Rows are a table on a wide screen, and cards on a narrow one, where each cell shows its title.

import { h } from "./dom.js";

export const titles = (...all) =>
  h("div", { class: "row titles", "aria-hidden": "true" }, all.map((each) => h("span", {}, each)));

export const tableSection = (className, heading, columnTitles, rows) =>
  h(
    "section",
    { class: className },
    h("header", {}, h("h2", {}, heading)),
    h("div", { class: "card" }, titles(...columnTitles), h("ul", {}, rows)),
  );

export const cell = (title, value) =>
  h("div", { class: "cell" }, h("span", { class: "title" }, `${title} `), value);
