import json
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from anyio import to_thread

from eventbus.event import Event
from eventbus.queue.interface import Verdict
from eventbus.queue.sqlite import SqliteQueue
from eventbus.session import Counts, Pending, Request, Session
from eventbus.settings import parse_settings
from eventbus.web import actions, pages
from eventbus.web.app import MAX_BODY, MAX_HOOK_BODY, build_app
from eventbus.web.site import Site
from tests.sandbox import payload
from tests.web.serving import Asking, permission_request

TOKEN, HOOK_TOKEN = "page-token-0123456789", "hook-token-0123456789"
CONFIG = f"""
[ui]
hook_token = "{HOOK_TOKEN}"
allowed_hosts = ["Bus.example"]
"""
VIEWS = ("sessions", "session", "events", "event", "sinks", "activity", "live")
NOW = datetime.now(UTC)


@pytest.fixture
async def queue(bus, no_daemon):
    async with SqliteQueue.open(bus.home.database) as queue:
        yield queue


@pytest.fixture
def connect(bus, queue):
    def connect(*, token=TOKEN, team=False, config=CONFIG, peer="127.0.0.1"):
        site = Site(bus.home, parse_settings(config, bus.home.config), queue, team)
        transport = httpx.ASGITransport(build_app(site, TOKEN, lambda: True), client=(peer, 1))
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.AsyncClient(
            transport=transport, base_url="http://127.0.0.1:8765", headers=headers
        )

    return connect


@pytest.fixture
def web(connect):
    return connect()


def event(id, type="Stop", session_id="s1", session=None, **data):
    where = {"host": "box", "session_id": session_id, "project": "/home/dev/shop"}
    return Event(id=str(id), type=type, time=datetime.now(UTC), **where, data=data, session=session)


def summary(id, state, minutes_ago, **fields):
    then = NOW - timedelta(minutes=minutes_ago)
    pending = Pending("Bash", "make", then) if state == "waiting" else None
    fields |= {"pending": pending, "requests": [Request("r", f"Request of {id}", then)]}
    session = Session(id=id, state=state, started_at=then, updated_at=then, **fields)
    return event(f"of-{id}", session_id=id, session=session)


async def get(web, view, **params):
    response = await web.get(f"/api/{view}", params=params)
    assert response.status_code == 200, response.text
    return response.json()


@pytest.mark.parametrize("token", [None, "wrong", HOOK_TOKEN, TOKEN[:-1]])
async def test_nothing_is_read_or_done_without_the_token(connect, token):
    web = connect(token=token)

    for view in VIEWS:
        assert (await web.get(f"/api/{view}", params={"token": TOKEN})).status_code == 401
    for action in ("answer", "withdraw", "replay"):
        assert (await web.post(f"/api/{action}", json={})).status_code == 401
    assert (await web.get("/healthz")).text == "ok"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "[::1]:8765"}, 200),
        ({"Host": "bus.example", "Origin": "https://bus.example"}, 200),
        ({"Host": "other.example:8765"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "[::1"}, 403),
        ({"Host": ""}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:3000"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
async def test_host_and_origin_are_checked(web, headers, status):
    for path in ("/", "/api/sessions"):
        response = await web.get(path, headers=headers)
        assert response.status_code == status
        assert response.headers["Content-Security-Policy"].startswith("default-src 'none';")


async def test_bodies_that_are_too_large_or_malformed_are_refused(web):
    async def endless():
        while True:
            yield b" " * 1000

    assert (await web.post("/api/answer", content=b" " * (MAX_BODY + 1))).status_code == 413
    assert (await web.post("/api/answer", content=endless())).status_code == 413
    for body in (b"", b"[]", b"[" * 9000, b'{"id":"\xff"}', b'{"id":"a","action":"yes"}'):
        assert (await web.post("/api/answer", content=body)).status_code == 400


async def test_sessions_that_wait_come_first_and_the_longest_wait_leads(web, queue):
    states = [("done", 0), ("waiting", 2), ("working", 1), ("waiting", 9)]
    await queue.append([summary(f"{state}{age}", state, age) for state, age in states])

    rows = (await get(web, "sessions"))["sessions"]

    assert [row["id"] for row in rows] == ["waiting9", "waiting2", "done0", "working1"]
    assert (rows[0]["request"], rows[0]["detail"]) == ("Request of waiting9", "Bash: make")


async def test_pages_of_events_join_up_and_can_be_searched(web, queue):
    total = 2 * pages.PAGE + 1
    await queue.append([event(n, "UserPromptSubmit", prompt=f"Ask {n}.") for n in range(total)])

    seen, page = [], {"older": ""}
    while page["older"] is not None:
        page = await get(web, "events", before=page["older"])
        seen += [int(row["id"]) for row in page["events"]]
        await queue.append([event(f"new-{len(seen)}")])

    assert seen == list(reversed(range(total)))
    found = (await get(web, "events", text="ask 17."))["events"]
    assert [row["headline"] for row in found] == ["Ask 17."]


async def test_a_slow_search_says_that_it_was_cut_short(web, queue, monkeypatch):
    await queue.append([event(1)])
    monkeypatch.setattr(pages, "SEARCH_SECONDS", 0)

    assert (await get(web, "events", text="absent"))["partial"]


async def test_a_session_has_its_own_jobs_and_one_line_for_each_call(web, queue):
    await queue.append(
        [
            summary("../s1", "working", 1),
            event("pre", "PreToolUse", "../s1", tool_use_id="a"),
            event("post", "PostToolUse", "../s1", tool_use_id="a"),
            event("running", "PreToolUse", "../s1", tool_use_id="b"),
            event("job", "JobFinished", "../s1", job="lint", ok=False),
            event("foreign", "JobFinished", "s2", job="lint", ok=True),
        ]
    )

    page = await get(web, "session", id="../s1")

    assert [row["id"] for row in page["timeline"]["events"]][:3] == ["job", "running", "post"]
    assert "pre" not in [row["id"] for row in page["timeline"]["events"]]
    assert [job["id"] for job in page["jobs"]] == ["job"]
    for view in ("session", "event"):
        assert (await web.get(f"/api/{view}", params={"id": "gone"})).status_code == 404


async def test_dead_letters_are_replayed_singly_or_all_and_nothing_else_is(web, queue):
    await queue.enrol("hook", "webhook")
    await queue.append([event(n) for n in range(4)])
    async with queue.subscribe("hook", lambda _: None) as subscription:
        sent, *dead = await subscription.claim(4)
        verdicts = [Verdict(one, "dead", "HTTP 400") for one in dead]
        await subscription.settle([Verdict(sent, "sent"), *verdicts])

    async def replay(**body):
        return (await web.post("/api/replay", json={"sink": "hook", **body})).status_code

    assert [one["reason"] for one in (await get(web, "sinks"))["dead"]["hook"]] == ["HTTP 400"] * 3
    assert [fate["state"] for fate in (await get(web, "event", id="1"))["fates"]] == ["dead"]
    assert [await replay(id=id) for id in ("0", "1", "1", "")] == [409, 200, 409, 409]
    assert [await replay(), await replay()] == [200, 409]
    (status,) = await queue.sinks()
    assert (status.backlog, status.dead) == (3, 0)


async def test_the_teams_view_changes_nothing_and_shows_nothing_local(
    bus, connect, queue, approvals_on
):
    web = connect(team=True)
    asking = Asking(bus, permission_request(command="ls"))
    counts = Counts(prompts=2, tool_calls=5, working_seconds=60)
    projects = ["/home/one/shop", "/Users/two/shop"]
    await queue.append([summary(path, "done", 0, project=path, counts=counts) for path in projects])

    assert (await get(web, "sessions"))["approvals"] == []
    for action in ("answer", "withdraw", "replay", "hooks"):
        response = await web.post(f"/api/{action}", json={"id": asking.id, "action": "allow"})
        assert (response.status_code, "read-only" in response.text) == (404, True)
    (row,) = (await get(web, "activity", days=7))["rows"]
    assert (row["project"], row["prompts"], row["working_seconds"]) == ("shop", 4, 120)


async def test_an_answer_from_the_page_is_taken_once(bus, web, approvals_on):
    asking = Asking(bus, permission_request(command="make \ud800"))
    (card,) = (await get(web, "sessions"))["approvals"]
    assert card["fields"][0]["text"] == "make ⟨U+D800⟩"

    body = {"id": card["id"], "action": "deny", "reason": "Not now"}
    assert (await web.post("/api/answer", json=body)).status_code == 200
    assert asking.decision() == {"behavior": "deny", "message": "Not now"}
    assert (await web.post("/api/answer", json=body | {"action": "allow"})).status_code == 409


@pytest.mark.parametrize(
    ("peer", "headers"),
    [
        ("192.0.2.7", {}),
        ("127.0.0.1", {"X-Forwarded-For": "192.0.2.7"}),
        ("127.0.0.1", {"Host": "bus.example"}),
    ],
)
async def test_a_viewer_elsewhere_gets_no_secret_and_cannot_allow_what_hides_one(
    bus, connect, approvals_on, peer, headers
):
    here, elsewhere = connect(), connect(peer=peer)
    elsewhere.headers.update(headers)
    plain = Asking(bus, permission_request("Write", file_path="/a", content="line\n" * 20_000))
    secret = Asking(bus, permission_request(command=f"deploy {HOOK_TOKEN}"))

    def allow(web, asking):
        return web.post("/api/answer", json={"id": asking.id, "action": "allow"})

    cards = (await get(elsewhere, "sessions"))["approvals"]
    assert [card["allowable"] for card in cards] == [True, False]
    assert HOOK_TOKEN not in json.dumps(cards)
    assert (await allow(elsewhere, secret)).status_code == 403
    bus.configure("intake.redact = ['line']")  # since the server started
    assert (await allow(elsewhere, plain)).status_code == 403
    bus.configure("")
    assert (await allow(elsewhere, plain)).status_code == 200

    assert HOOK_TOKEN in json.dumps(await get(here, "sessions"))
    assert (await allow(here, secret)).status_code == 200
    assert plain.decision() == secret.decision() == {"behavior": "allow"}


def call(command, **data):
    return {"tool_name": "Bash", "tool_input": {"command": command}, **data}


@pytest.mark.parametrize(
    ("type", "data", "ends"),
    [
        ("PostToolUse", call("login --password [redacted] now"), True),
        ("PostToolUseFailure", call("login --password hunter2 now"), True),
        ("Stop", {}, True),
        ("SessionDied", {}, True),
        ("PostToolUse", call("login"), False),
        ("PostToolUse", call("login --password hunter2 now", agent_id="other"), False),
        ("SubagentStop", {"agent_id": "other"}, False),
        ("Stop", {"session_id": "s2"}, False),
    ],
)
async def test_a_request_leaves_the_page_once_events_show_it_was_answered(
    bus, web, queue, approvals_on, type, data, ends
):
    await queue.append([event("earlier", type, **data)])
    asking = Asking(bus, permission_request(command="login --password hunter2 now"))
    assert len((await get(web, "sessions"))["approvals"]) == 1

    await queue.append([event("later", type, **data)])

    assert len((await get(web, "sessions"))["approvals"]) == (0 if ends else 1)
    if ends:
        assert await to_thread.run_sync(asking.decision) is None


async def test_a_request_that_a_rule_has_just_answered_is_not_shown(bus, web, queue, approvals_on):
    asking = Asking(bus, permission_request(command="make"))
    (card,) = (await get(web, "sessions"))["approvals"]

    async def shown_after(**verdict):
        decided = event(verdict, "RuleDecided", **call("make", **verdict))
        decided.time = datetime.fromisoformat(card["since"]) - timedelta(seconds=0.1)
        await queue.append([decided])
        return bool((await get(web, "sessions"))["approvals"])

    assert await shown_after(event="PreToolUse", action="ask")
    assert not await shown_after(event="PermissionRequest", action="allow")
    assert asking.decision() is None


async def test_hooks_are_taken_under_their_own_token_only(bus, connect, monkeypatch):
    body = json.dumps(payload("Stop")).encode()

    async def send(body, **options):
        return await connect(**{"token": HOOK_TOKEN} | options).post("/api/hooks", content=body)

    assert (await send(body, token=TOKEN)).status_code == 401
    assert (await send(body, config="")).status_code == 404
    assert (await send(b" " * MAX_HOOK_BODY + body)).status_code == 413
    forged = json.dumps(payload("ApprovalDecided", action="allow")).encode()
    for bad in (b"", b"[]", b"{}", b'{"a":' * 100_000, forged):
        assert (await send(bad)).status_code == 400
    assert list(bus.home.inbox.iterdir()) == []

    taken = await send(body)
    assert (taken.status_code, taken.json()) == (200, {})
    (stored,) = bus.home.inbox.iterdir()
    assert stored.read_bytes().split(b"\0")[1] == b"http"
    assert stored.read_bytes().endswith(body)

    monkeypatch.setattr(actions, "MAX_INBOX", 1)
    assert (await send(body)).status_code == 503
