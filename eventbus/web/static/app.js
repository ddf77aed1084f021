// The frame of the page. The server signals that something changed, and the page asks again for
// what it shows, so a lost connection leaves nothing to catch up on.

import { activity } from "./activity.js";
import * as api from "./api.js";
import { approvals } from "./approvals.js";
import { h, patch } from "./dom.js";
import { event, events } from "./events.js";
import { help, onKey, showHelp } from "./keys.js";
import { code, empty, link } from "./parts.js";
import { session } from "./session.js";
import { sessions } from "./sessions.js";
import { sinks } from "./sinks.js";

// Each view's data is at `api/<name>`. That of `sessions` is the overview, which all views need.
const VIEWS = { sessions, session, events, event, sinks, activity };
const TABS = { sessions: "Sessions", events: "Events", sinks: "Sinks", activity: "Activity" };
const PAUSE_MS = 50;
const RECONNECT_MS = 1000;
const NOTICE_MS = 4000;

const page = { params: {}, overview: null, render, act };
const status = { locked: false, live: null, fault: null, notice: null };
/** The view on screen, which stays until the next one has loaded. */
let shown = null;
const scrollPositions = new Map();

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Calls that come while `load` runs are merged into one more run, after a rest. */
function merged(load) {
  let [running, again] = [false, false];
  return async () => {
    again = true;
    if (running) return;
    running = true;
    while (again) {
      again = false;
      const started = performance.now();
      await load();
      render();
      await pause(Math.max(PAUSE_MS, Math.min(performance.now() - started, 1000)));
    }
    running = false;
  };
}

const loadOverview = merged(async () => {
  try {
    page.overview = await api.get("sessions");
    Object.assign(status, { locked: false, fault: null });
  } catch (error) {
    status.locked = error.status === 401;
    if (status.locked) status.live = null;
    status.fault = error.status ? error.message : null;
  }
});

const loadView = merged(async () => {
  const [address, { name, params }] = [location.hash, route()];
  const next = { address, name, params };
  try {
    next.data = name === "sessions" || (await api.get(name, params));
  } catch (error) {
    if (!error.status || error.status === 401) return;
    next.error = error.message;
  }
  if (address !== location.hash) return;
  const before = shown;
  shown = next;
  if (before && before.address !== address) {
    scrollPositions.set(before.address, scrollY);
    render();
    scrollTo(0, scrollPositions.get(address) ?? 0);
    document.querySelector(`a.row[href="${CSS.escape(before.address)}"]`)?.focus();
  }
});

function refresh() {
  loadOverview();
  if (!document.hidden || !shown) loadView();
}

function route() {
  const [name, query] = location.hash.slice(1).split("?");
  const params = Object.fromEntries(new URLSearchParams(query));
  return { name: Object.hasOwn(VIEWS, name) ? name : "sessions", params };
}

function navigate() {
  api.takeTokenFromLink();
  refresh();
}

async function act(path, body, success) {
  const notice = { text: success };
  try {
    await api.post(path, body);
  } catch (error) {
    notice.text = error.status ? error.message : "The server did not answer.";
    notice.failed = true;
  }
  status.notice = notice;
  refresh();
  await pause(NOTICE_MS);
  if (status.notice === notice) status.notice = null;
}

async function stayConnected() {
  for (;;) {
    const onSignal = () => {
      status.live = true;
      // Old pages of events and searches hold still, and can be slow to read.
      if (shown?.params.before || shown?.params.text || shown?.name === "activity") loadOverview();
      else refresh();
    };
    if (!status.locked) await api.listen(onSignal).catch(() => {});
    status.live = status.locked ? null : false;
    if (!status.locked) loadOverview();
    await pause(RECONNECT_MS);
  }
}

function render() {
  const waiting = page.overview?.sessions.filter((one) => one.state === "waiting").length ?? 0;
  const attention = status.locked ? 0 : Math.max(waiting, page.overview?.approvals.length ?? 0);
  document.title = attention ? `(${attention}) eventbus` : "eventbus";
  const { notice } = status;
  patch(document.querySelector("#app"), [
    bar({ sessions: attention, sinks: page.overview?.troubled_sinks }),
    h("main", status.locked ? signIn() : content()),
    h(".notice", { role: "status", class: notice?.failed && "failed" }, notice?.text),
    help(),
  ]);
}

function bar(badges) {
  const tab = ([name, label]) =>
    h(
      "a",
      { href: link(name), "aria-current": shown && name.startsWith(shown.name) && "page" },
      label,
      badges[name] > 0 && h("span.badge", { class: name }, badges[name]),
    );
  const connection = status.live ? h("span.state.good", "live") : h("span.state.bad", "offline");
  return h(
    "header.bar",
    h("span.brand", h("img", { src: "icon.svg", alt: "" }), h("span", "eventbus")),
    !status.locked && [
      h("nav", Object.entries(TABS).map(tab)),
      page.overview?.team && h("span.quiet.wide", "Team view, read-only"),
      status.live !== null && connection,
      h("button.wide", { onclick: showHelp, "aria-label": "Keys", title: "Keys" }, "?"),
    ],
  );
}

function content() {
  const stale = status.live === false && [
    "No connection, so this may be out of date. Is ",
    code("eventbus ui"),
    " running?",
  ];
  const warning = status.fault ?? stale;
  const ready = page.overview && shown;
  page.params = shown?.params;
  return [
    warning && h("p.caution", { role: "alert" }, warning),
    ready && approvals(status.live === false ? [] : page.overview.approvals, page),
    ready &&
      h(
        "",
        { key: shown.name, "aria-busy": shown.address !== location.hash && "true" },
        shown.error ? empty("Nothing to show", shown.error) : VIEWS[shown.name](shown.data, page),
      ),
  ];
}

function signIn() {
  const onsubmit = (submitted) => {
    submitted.preventDefault();
    api.useToken(submitted.target.elements.token.value);
    submitted.target.reset();
    refresh();
  };
  return h(
    ".empty",
    h("h2", api.hasToken() ? "That token does not fit" : "This page needs its token"),
    h(
      "p",
      "Open the link that ",
      code("eventbus ui"),
      " printed last, or enter the token from its config.",
    ),
    h(
      "form",
      { onsubmit },
      h("input", {
        name: "token",
        type: "password",
        autocomplete: "current-password",
        required: true,
        placeholder: "Token",
        "aria-label": "Token",
      }),
      h("button.primary", "Open"),
    ),
  );
}

history.scrollRestoration = "manual";
addEventListener("hashchange", navigate);
addEventListener("storage", refresh); // another tab got a new token
addEventListener("keydown", onKey);
document.addEventListener("visibilitychange", refresh);
setInterval(() => document.hidden || render(), 1000); // the clocks
navigate();
stayConnected();
