// Pieces that several views use.

import { h } from "./dom.js";
import { ago, clock, day, fullTime, projectName } from "./words.js";

const TONES = {
  good: ["done", "completed", "sent", "ok"],
  busy: ["working", "in_progress", "running"],
  wary: ["waiting", "interrupted", "retrying", "held", "no worker"],
  bad: ["failed", "dead", "died", "broken", "timed out"],
};

export function link(view, params = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value));
  return `#${view}${String(query) && `?${query}`}`;
}

export function state(word) {
  const tone = Object.keys(TONES).find((name) => TONES[name].includes(word));
  return h("span.state", { class: tone }, word.replace("_", " "));
}

export const when = (time) => h("time.quiet", { datetime: time, title: fullTime(time) }, ago(time));

export function section(title, note, ...content) {
  const heading = h("h2", title, note && h("span.quiet", note));
  return h("section", { key: title, "aria-label": title }, heading, content);
}

export const list = (rows) => h(".list", rows);
export const empty = (title, ...advice) => h(".empty", h("h2", title), h("p", advice));
export const code = (text) => h("code", text);
export const block = (text) => h("pre.block", { tabindex: 0 }, text);

export function facts(pairs) {
  const known = Object.entries(pairs).filter(([, value]) => value);
  return h(
    "dl.facts",
    known.map(([name, value]) => h("", h("dt", name), h("dd", value))),
  );
}

export function search(label, props) {
  const text = { type: "search", placeholder: label, "aria-label": label, autocomplete: "off" };
  return h("input.search", { ...text, spellcheck: "false", ...props });
}

/** A page of events, newest first, with links to the pages around it. */
export function timeline({ events, older, partial }, view, params) {
  const rows = events.map((event, index) => [
    day(event.time) !== day(events[index - 1]?.time ?? Date.now()) &&
      h(".day", { key: `before ${event.id}` }, day(event.time)),
    h(
      "a.row.event",
      { key: event.id, href: link("event", { id: event.id }), "data-type": event.type },
      h("time.quiet", { datetime: event.time }, clock(event.time)),
      view === "events" && h("span.where.clip", event.project && projectName(event.project)),
      h("span.type.clip", event.type),
      h("span.what.clip", event.headline),
    ),
  ]);
  const turn = (label, before) => h("a.button", { href: link(view, { ...params, before }) }, label);
  return [
    rows.length > 0 && list(rows),
    h(
      ".pager",
      params.before && turn("Newest", null),
      older && turn("Older", older),
      partial &&
        h("span.quiet", "The search was cut short. ", code("eventbus events"), " reads on."),
    ),
  ];
}
