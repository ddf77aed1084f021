// Each sink's health, and the dead letters.

import { h } from "./dom.js";
import { replayButton } from "./events.js";
import { code, empty, facts, link, list, section, state, when } from "./parts.js";
import { count, duration, number, secondsSince } from "./words.js";

export function sinks({ status, dead }, page) {
  const labels = ["Sink", "State", "Backlog", "Sent", "Dead", "Last sent"];
  const nobody = page.overview.team
    ? ["Set ", code('run_on = "workers"'), " on a sink, and start ", code("eventbus worker"), "."]
    : ["They start with the first event. ", code("eventbus sinks"), " lists the kinds."];
  return [
    h("header.title", h("h1", "Sinks")),
    facts({
      Daemon: !page.overview.team && (status.running ? "running" : "starts with the next event"),
      Stored: count(status.events, "event"),
      Inbox: status.inbox && count(status.inbox, "event"),
    }),
    status.warnings.map(note),
    h(
      "section",
      status.sinks.length
        ? list([
            h(
              ".row.sink.labels",
              labels.map((label) => h("span", label)),
            ),
            status.sinks.map(row),
          ])
        : empty("No sink has run yet", nobody),
    ),
    status.sinks.filter((sink) => sink.dead).map((sink) => deadLetters(sink, dead, page)),
  ];
}

/** A note of `eventbus status`, which sets commands in backticks. */
function note(text) {
  const parts = text.split("`").map((part, index) => (index % 2 ? code(part) : part));
  return h("p.caution", h("b", "Note: "), parts);
}

function health({ problem, workers }) {
  if (problem) return problem.retry_at ? "retrying" : "broken";
  return workers === 0 ? "no worker" : "ok";
}

function row(sink) {
  const { problem, backlog } = sink;
  const figure = (value, label, tone) =>
    h("span.figure", { class: value ? tone : "quiet", "data-label": label }, number(value));
  const retry = problem?.retry_at && -secondsSince(problem.retry_at);
  const notes = [
    problem && `Failing for ${duration(secondsSince(problem.since))}: ${problem.cause}`,
    retry > 0 && `next try in ${duration(retry)}`,
    sink.oldest &&
      secondsSince(sink.oldest) > 5 &&
      `oldest event ${duration(secondsSince(sink.oldest))}`,
  ].filter(Boolean);
  return h(
    ".row.sink",
    { key: sink.name },
    h("span.clip", h("b", sink.name), sink.type !== sink.name && h("span.quiet", ` ${sink.type}`)),
    state(health(sink)),
    figure(backlog, "backlog"),
    figure(sink.sent, "sent"),
    figure(sink.dead, "dead", "bad"),
    sink.last_sent ? when(sink.last_sent) : h("time.quiet", "never"),
    notes.length > 0 && h("p.note", { class: problem ? "wary" : "quiet" }, notes.join(" · ")),
  );
}

function deadLetters(sink, letters, page) {
  const shown = letters[sink.name] ?? [];
  const letter = ({ event, reason, at }) =>
    h(
      ".row.letter",
      { key: event.id },
      h(
        "a.what",
        { href: link("event", { id: event.id }) },
        h("span.clip", h("b", event.type), " ", event.headline),
        h("span.bad", reason),
      ),
      when(at),
      replayButton(page, "Replay", sink.name, event.id),
    );
  return section(
    `Dead letters of ${sink.name}`,
    shown.length < sink.dead ? `the latest ${shown.length} of ${number(sink.dead)}` : sink.dead,
    list(shown.map(letter)),
    sink.dead > 1 && h(".pager", replayButton(page, `Replay all ${number(sink.dead)}`, sink.name)),
  );
}
