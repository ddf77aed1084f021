// A chart of activity by day and project.

import { h } from "./dom.js";
import { code, empty, link, list, section } from "./parts.js";
import { day, duration, number, projectName, shortDay } from "./words.js";

const MEASURES = {
  working_seconds: { label: "Working time", show: duration, units: [1, 60, 3600] },
  prompts: { label: "Prompts", show: number, units: [1] },
  tool_calls: { label: "Tool calls", show: number, units: [1] },
};
const SPANS = ["7", "30", "90"];
const COLOURS = 6; // the projects after these share one
const HEIGHT = 200;
const TOP = 10;

const sum = (rows, measure) => rows.reduce((total, row) => total + row[measure], 0);
const noon = (date) => `${date}T12:00`;

export function activity({ days, rows }, { params }) {
  const measure = Object.hasOwn(MEASURES, params.measure) ? params.measure : "working_seconds";
  const choice = (label, change, chosen) =>
    h(
      "a",
      { href: link("activity", { ...params, ...change }), "aria-current": chosen && "true" },
      label,
    );
  const projects = [...new Set(rows.map((row) => row.project))]
    .map((path) => ({ path, rows: rows.filter((row) => row.project === path) }))
    .sort((a, b) => sum(b.rows, "working_seconds") - sum(a.rows, "working_seconds"))
    .map((project, rank) => ({ ...project, colour: `colour-${Math.min(rank, COLOURS)}` }));
  const labels = ["Project", ...Object.values(MEASURES).map(({ label }) => label)];
  return [
    h(
      "header.title",
      h("h1", "Activity"),
      h(
        ".choices",
        Object.entries(MEASURES).map(([name, { label }]) =>
          choice(label, { measure: name }, name === measure),
        ),
      ),
      h(
        ".choices",
        SPANS.map((span) => choice(`${span} days`, { days: span }, +span === days.length)),
      ),
    ),
    rows.length
      ? [
          h("section", h(".list.chart", chart(days, projects, measure))),
          section(
            "Projects",
            projects.length,
            list([
              h(
                ".row.project.labels",
                labels.map((label) => h("span", label)),
              ),
              projects.map(totals),
            ]),
          ),
        ]
      : empty(
          "No activity in these days",
          "Each finished turn adds to this chart, and to ",
          code("eventbus report"),
          ".",
        ),
  ];
}

const totals = ({ path, rows, colour }) =>
  h(
    ".row.project",
    { key: path },
    h("span.clip", { title: path }, h("i.swatch", { class: colour }), projectName(path)),
    Object.entries(MEASURES).map(([measure, { show }]) => h("span", show(sum(rows, measure)))),
  );

function chart(days, projects, measure) {
  const { label, show, units } = MEASURES[measure];
  const stacks = days.map((date) =>
    projects.flatMap(({ rows, colour }) =>
      rows.filter((row) => row.day === date).map((row) => ({ ...row, colour })),
    ),
  );
  const step = roundStep(Math.max(...stacks.map((stack) => sum(stack, measure))) / 4, units);
  const y = (value) => TOP + HEIGHT * (1 - value / (4 * step));
  const x = (slots) => `${(100 * slots) / days.length}%`;
  const labelEvery = Math.ceil(days.length / (innerWidth < 720 ? 4 : 10));

  const gridLine = (value) => [
    h("line", { x1: 0, x2: "100%", y1: y(value), y2: y(value) }),
    h("text", { x: -8, y: y(value) + 4, "text-anchor": "end" }, value ? show(value) : "0"),
  ];
  const bar = (stack, slot) =>
    stack.map((row, level) => {
      const top = y(sum(stack.slice(0, level + 1), measure));
      const box = { x: x(slot + 0.15), width: x(0.7), y: top, height: y(0) - y(row[measure]) };
      const tip = `${day(noon(row.day))} · ${projectName(row.project)} · ${show(row[measure])}`;
      return h("rect", { ...box, class: row.colour }, h("title", tip));
    });
  const dayLabel = (date, slot) =>
    (days.length - 1 - slot) % labelEvery === 0 &&
    h("text", { x: x(slot + 0.5), y: y(0) + 20, "text-anchor": "middle" }, shortDay(noon(date)));

  return h(
    "svg",
    { height: TOP + HEIGHT + 26, role: "img", "aria-label": `${label} by day and project` },
    [0, 1, 2, 3, 4].map((line) => gridLine(line * step)),
    stacks.map(bar),
    days.map(dayLabel),
  );
}

/** The smallest round number that is at least `least`, in the largest unit that it fills. */
function roundStep(least, units) {
  const unit = units.findLast((one) => one <= least) ?? 1;
  const size = unit * 10 ** Math.floor(Math.log10(Math.max(least / unit, 1)));
  return size * [1, 2, 3, 4, 5, 6, 8, 10].find((factor) => size * factor >= least);
}
