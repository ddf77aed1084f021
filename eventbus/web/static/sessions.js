// All sessions, with those that wait first.

import { h } from "./dom.js";
import { code, empty, link, list, search, section, state, when } from "./parts.js";
import { duration, projectName, secondsSince } from "./words.js";

const GROUPS = {
  "Waiting for you": ["waiting"],
  Working: ["working"],
  Finished: ["done", "failed", "interrupted"],
  Idle: ["idle"],
  Ended: ["ended", "died"],
};
const ENDED_AT_FIRST = 8;

let filter = "";
let allEnded = false;

export function sessions(_data, page) {
  const { sessions: all, team } = page.overview;
  if (!all.length) return firstSteps(team);
  const words = filter.toLowerCase().split(/\s+/);
  const found = all.filter((one) => {
    const text = [one.project, one.branch, one.host, one.state, one.request, one.id].join(" ");
    return words.every((word) => text.toLowerCase().includes(word));
  });
  const oninput = (event) => {
    filter = event.target.value;
    page.render();
  };
  return [
    h("header.title", h("h1", "Sessions"), search("Filter sessions", { value: filter, oninput })),
    !found.length && empty("No session matches", "The filter looks at every column."),
    Object.entries(GROUPS).map(([title, states]) =>
      group(
        title,
        found.filter((one) => states.includes(one.state)),
        page,
      ),
    ),
  ];
}

function group(title, members, page) {
  const folded = title === "Ended" && !allEnded && members.length > ENDED_AT_FIRST;
  const onclick = () => {
    allEnded = true;
    page.render();
  };
  return (
    members.length > 0 &&
    section(
      page.overview.team ? title.replace(" for you", "") : title,
      members.length,
      list(members.slice(0, folded ? ENDED_AT_FIRST : undefined).map(row)),
      folded &&
        h(".pager", h("button", { onclick }, `Show ${members.length - ENDED_AT_FIRST} more`)),
    )
  );
}

function row(session) {
  const ongoing = ["waiting", "working"].includes(session.state);
  return h(
    "a.row.session",
    { key: session.id, href: link("session", { id: session.id }), "data-state": session.state },
    state(session.state),
    h(
      "span.where",
      h("b.clip", { title: session.project }, projectName(session.project)),
      h("span.quiet.clip", session.branch),
    ),
    h(
      "span.what",
      h("span.clip", session.request ?? h("span.quiet", "No request yet")),
      h("span.quiet.clip.detail", session.detail),
    ),
    h("span.host.quiet.clip", session.host),
    ongoing ? h("time", duration(secondsSince(session.since))) : when(session.since),
  );
}

function firstSteps(team) {
  const advice = team
    ? ["Give each machine's config this server's ", code("[redis] url"), ", and start Claude Code."]
    : ["Start Claude Code in any project, once you have run ", code("eventbus install"), "."];
  return empty("No sessions yet", advice, " Its session appears here at once.");
}
