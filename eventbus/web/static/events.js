// Stored events, and what became of one at each sink.

import { h } from "./dom.js";
import {
  block,
  empty,
  facts,
  link,
  list,
  search,
  section,
  state,
  timeline,
  when,
} from "./parts.js";
import { fullTime, projectName } from "./words.js";

export function events(data, { params }) {
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = link("events", {
      session: params.session,
      text: event.target.elements.text.value,
    });
  };
  const session =
    params.session && h("a", { href: link("session", { id: params.session }) }, "one session");
  const nothing = params.text
    ? empty("No event matches", "The search looks at prompts, commands, paths and replies.")
    : empty("No events yet", "Each hook of a session appears here as it fires.");
  return [
    h(
      "header.title",
      h("h1", "Events", session && h("span.quiet", "of ", session)),
      h("form", { onsubmit }, search("Search events", { name: "text", value: params.text ?? "" })),
    ),
    h("section", !data.events.length && nothing, timeline(data, "events", params)),
  ];
}

export function event({ event: one, headline, fates }, page) {
  const fate = ({ sink, state: word, detail, at }) =>
    h(
      ".row.fate",
      { key: sink },
      h("b.clip", sink),
      state(word === "passed" ? "not routed" : word),
      h("span.what.quiet", detail),
      at && when(at),
      word === "dead" && replayButton(page, "Replay", sink, one.id),
    );
  const session = link("session", { id: one.session_id });
  return [
    h("header.title", h("h1", one.type)),
    headline && h("p.lead", headline),
    facts({
      Time: fullTime(one.time),
      Session: one.session_id && h("a", { href: session }, projectName(one.project)),
      Machine: one.host,
      Event: one.id,
    }),
    fates.length > 0 && section("At each sink", null, list(fates.map(fate))),
    section("Data", null, h(".list.whole", block(JSON.stringify(one.data, null, 2)))),
  ];
}

/** Without `id`, it replays all of the sink's dead letters. */
export function replayButton(page, label, sink, id) {
  const onclick = () => page.act("replay", { sink, id }, `Queued again for ${sink}`);
  return !page.overview.team && h("button", { onclick }, label);
}
