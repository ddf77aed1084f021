// The keyboard. No single key approves anything.

import { h } from "./dom.js";

const HELP = {
  "1 – 4": "Sessions, events, sinks, activity",
  "j  k": "Next and previous row",
  Enter: "Open the row",
  u: "Back",
  "/": "Filter or search",
  a: "Go to a waiting request; then Tab to its answers",
  Esc: "Leave a text field",
  "?": "This list",
};

const all = (selector) => [...document.querySelectorAll(selector)];

function step(selector, by) {
  const stops = all(selector);
  const at = stops.indexOf(document.activeElement.closest(selector));
  stops[Math.max(Math.min(at + by, stops.length - 1), 0)]?.focus();
}

const ROWS = "main a.row, main a.what, main summary";
export const showHelp = () => document.querySelector("dialog").showModal();
const ACTIONS = {
  j: () => step(ROWS, 1),
  k: () => step(ROWS, -1),
  a: () => step(".approval", 1),
  u: () => history.back(),
  "/": () => document.querySelector(".search")?.focus(),
  "?": showHelp,
  ...Object.fromEntries([1, 2, 3, 4].map((key) => [key, () => all("nav a")[key - 1]?.click()])),
};

export function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input")) {
    if (event.key === "Escape") event.target.blur();
  } else if (Object.hasOwn(ACTIONS, event.key)) {
    event.preventDefault();
    ACTIONS[event.key]();
  }
}

export const help = () =>
  h(
    "dialog",
    { "aria-label": "Keys", onclick: (event) => event.currentTarget.close() },
    h("h2", "Keys"),
    h(
      "dl",
      Object.entries(HELP).map(([keys, effect]) => [h("dt", h("kbd", keys)), h("dd", effect)]),
    ),
  );
