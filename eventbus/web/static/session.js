// One session: its timeline, tasks, subagents, checkpoints and job results.

import { h } from "./dom.js";
import { block, facts, link, list, section, state, timeline, when } from "./parts.js";
import { between, count, duration, fullTime, number, projectName } from "./words.js";

export function session(data, page) {
  const { session: summary } = data;
  const { counts, pending } = summary;
  const request = summary.requests.at(-1);
  // Claude's own list first, and then what the user asked for.
  const tasks = data.tasks.toSorted((a, b) => (a.kind === "request") - (b.kind === "request"));
  const panels = [
    panel("Tasks", tasks, (task) => item(state(task.status), task.subject)),
    panel("Subagents", summary.subagents, subagent),
    panel("Still running", summary.background, (work) => item(state("running"), work.description)),
    panel("Jobs", data.jobs, job),
    panel("Checkpoints", data.checkpoints, checkpoint),
    panel("Files changed", summary.files.toReversed(), (path) => file(path, summary.project)),
  ];
  return [
    h(
      "header.title",
      h("h1", projectName(summary.project), h("span.quiet", summary.branch)),
      state(summary.state),
    ),
    facts({
      Folder: summary.project,
      Machine: summary.host,
      Model: summary.model,
      Started: fullTime(summary.started_at),
      Worked: counts.working_seconds && duration(counts.working_seconds),
      Waited: counts.waiting_seconds && duration(counts.waiting_seconds),
      "Tool calls": `${number(counts.tool_calls)}${counts.tool_failures ? `, ${counts.tool_failures} failed` : ""}`,
      Session: summary.id,
    }),
    h(
      ".columns",
      h(
        "",
        (request || pending) &&
          section(
            "Request",
            counts.prompts > 1 && `the latest of ${count(counts.prompts, "prompt")}`,
            list([
              said("Prompt", request?.text),
              said(
                "Waits for",
                pending && [pending.tool, pending.subject, ...pending.choices].join("\n"),
              ),
              said("Error", summary.error),
              said("Reply", !["working", "waiting"].includes(summary.state) && summary.last_reply),
            ]),
          ),
      ),
      h("aside", panels),
      h(
        "",
        section(
          "Timeline",
          h("a", { href: link("events", { session: summary.id }) }, "search"),
          timeline(data.timeline, "session", page.params),
          !data.timeline.events.length && h("p.quiet", "Its events are no longer stored."),
        ),
      ),
    ),
  ];
}

const said = (who, text) =>
  text && h(".said", { key: who }, h("span.quiet", who), h("p.prose", { tabindex: 0 }, text));

const panel = (title, items, show) =>
  items.length > 0 && section(title, items.length, list(items.map(show)));

const item = (mark, text, note) => h(".item", mark, h("span.grow", text), note);

function opening(key, line, text) {
  if (!text) return line;
  return h("details", { key }, h("summary.item", line.children), block(text));
}

function subagent({ id, type, started_at: start, ended_at: end, result }) {
  const took = start && end && h("span.quiet", between(start, end));
  return opening(id, item(state(end ? "done" : "working"), type, took), result);
}

function job({ id, time, data }) {
  const outcome = data.ok ? "ok" : data.timed_out ? "timed out" : "failed";
  const report = [`$ ${[data.command].flat().join(" ")}`, data.output].filter(Boolean).join("\n");
  return opening(id, item(state(outcome), String(data.job), when(time)), report);
}

function checkpoint({ id, time, reason, text }) {
  const title = reason === "compaction" ? "Before compaction" : "Unfinished work";
  return opening(id, item(null, title, when(time)), text);
}

function file(path, project) {
  const inside = path.startsWith(`${project}/`);
  return item(
    null,
    h("span.mono", { title: path }, inside ? path.slice(project.length + 1) : path),
  );
}
