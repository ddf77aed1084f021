// Permission requests that wait for an answer.

import { h } from "./dom.js";
import { link } from "./parts.js";
import { duration, projectName, secondsSince } from "./words.js";

// When a request comes or goes the others move, and a click aimed at one could allow another.
const SETTLE_MS = 600;
const DIFF_LINES = { "+": "added", "-": "removed" };

let shown = "";
let settledAt = 0;
/** A request never changes and can be long, so its fields are described once. */
const bodies = new Map();

export function approvals(cards, page) {
  const layout = `${location.hash} ${cards.map((card) => card.id)}`;
  if (layout !== shown) {
    [shown, settledAt] = [layout, performance.now() + SETTLE_MS];
    bodies.clear();
    for (const card of cards) bodies.set(card.id, body(card));
    setTimeout(page.render, SETTLE_MS + 10);
  }
  const settled = performance.now() >= settledAt;
  return h(
    ".approvals",
    { key: "approvals" },
    cards.map((card) => approval(card, settled, page)),
  );
}

function approval(card, settled, page) {
  const session = page.overview.sessions.find((one) => one.id === card.session_id);
  const left = -secondsSince(card.until);
  const answer = (action, reason) =>
    page.act("answer", { id: card.id, action, reason }, action === "allow" ? "Allowed" : "Denied");
  const deny = (event) => {
    event.preventDefault();
    answer("deny", event.target.elements.reason.value);
  };
  const withdraw = () => page.act("withdraw", { id: card.id }, "Left to the terminal");
  const place = h(
    "a",
    { href: link("session", { id: card.session_id }) },
    projectName(card.project),
  );
  return h(
    "article.approval",
    { key: card.id, tabindex: -1, "aria-label": `Request to use ${card.tool}` },
    h("progress", { max: secondsSince(card.since) + left, value: left, "aria-hidden": "true" }),
    h(
      "header",
      h(
        "",
        h("h2", place, card.subagent && ` (${card.subagent})`, " asks to use ", h("b", card.tool)),
        h("p.quiet.clip", [session?.branch, session?.request].filter(Boolean).join(" · ")),
      ),
      h("span.quiet", { title: "Then only the terminal can answer" }, `${duration(left)} left`),
    ),
    bodies.get(card.id),
    card.cautions.map((caution) => h("p.caution", caution)),
    h(
      "form",
      { onsubmit: deny },
      card.allowable &&
        h(
          "button.primary",
          { type: "button", disabled: !settled, onclick: () => answer("allow") },
          "Allow",
        ),
      h("input", {
        name: "reason",
        maxlength: 500,
        autocomplete: "off",
        placeholder: "Reason, if you deny",
        "aria-label": "Reason for denying",
      }),
      h("button", "Deny"),
      // A subagent's dialog does not open while the request is here.
      card.subagent &&
        h("button.handover", { type: "button", onclick: withdraw }, "Ask in the terminal"),
    ),
  );
}

const body = (card) =>
  h("dl", card.fields.map(field), card.cwd && field({ name: "folder", text: card.cwd }));

function field({ name, text, kind }, index) {
  const line = (one) => h("span.line", { class: DIFF_LINES[one[0]] }, marked(one));
  const content = kind === "diff" ? text.split("\n").map(line) : marked(text);
  const framed = index === 0 || kind === "diff" || text.includes("\n");
  return h("", { class: framed && "framed" }, h("dt", name), h("dd", h("pre", content)));
}

const marked = (text) =>
  text.split(/(⟨U\+[0-9A-F]+⟩)/).map((part, index) => (index % 2 ? h("mark", part) : part));
