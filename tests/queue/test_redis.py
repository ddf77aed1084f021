import asyncio
import re
import socket
from datetime import UTC, datetime, timedelta

import anyio
import pytest

from eventbus import Session
from eventbus.queue.interface import Problem, QueueUnavailable, SubscriptionLost
from eventbus.queue.redis import RedisQueue, retention
from eventbus.queue.redis import queue as writing
from eventbus.queue.redis import server as connection
from eventbus.queue.redis.retention import trim
from tests.queue.contract import (
    QueueContract,
    claim,
    events_of,
    everything,
    found,
    make_event,
    make_events,
    nothing_more,
    only_stops,
    settle,
    status_of,
)
from tests.redis_server import PASSWORD, RedisServer

AT_ONCE = 1e-9  # days
KEY = re.compile(
    r"\{eventbus\}:v1:(events|work|ids|bell|meta|sessions|active|sinks|retired"
    r"|(?:sink|leases|fates|dead|state):(?P<sink>.+))"
)


def check_keys(client):
    """Nothing is stored but what the stream's entries, the sessions and the sinks account for."""
    key = "{{eventbus}}:v1:{}".format
    entries = {entry_id for entry_id, _ in client.xrange(key("events"))}
    for name in client.scan_iter():
        assert (known := KEY.fullmatch(name)), name
        assert not known["sink"] or client.hexists(key("sinks"), known["sink"]), name
    for sink in client.hkeys(key("sinks")):
        assert set(client.hkeys(key(f"fates:{sink}"))) <= entries
        assert set(client.zrange(key(f"dead:{sink}"), 0, -1)) <= entries
    assert {entry_id for entry_id, _ in client.xrange(key("work"))} <= entries
    assert set(client.hvals(key("ids"))) <= entries
    assert client.hlen(key("sessions")) == client.zcard(key("active"))
    assert client.xlen(key("bell")) <= 1


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path / "redis") as running:
        yield running
        check_keys(running.client)


@pytest.fixture
async def queue(server):
    async with RedisQueue.open(server.settings(lease=5)) as opened:
        yield opened


@pytest.fixture
def opening(server):
    return (
        "from eventbus.queue.redis import RedisQueue\n"
        "from eventbus.settings.redis import RedisSettings\n"
        f"opening = RedisQueue.open(RedisSettings(url={server.url!r}, lease=1))"
    )


class TestContract(QueueContract):
    pass


@pytest.fixture
async def brief(server):
    """A queue with the shortest lease, and one sink."""
    async with RedisQueue.open(server.settings(lease=1)) as opened:
        await opened.enrol("a", "file")
        yield opened


async def refusal_of(settings):
    async with RedisQueue.open(settings) as queue:
        with pytest.raises(QueueUnavailable) as refused:
            await queue.append([make_event()])
    assert PASSWORD not in str(refused.value)
    assert "127.0.0.1" not in str(refused.value)
    return str(refused.value)


async def test_an_id_is_stored_once(queue):
    first, second = make_events(2)
    await queue.append([first, first])
    await queue.append([first, second])
    await queue.append([])
    assert await found(queue) == [first, second]


async def test_the_first_sinks_get_what_came_before_them(queue, server):
    await queue.append(early := make_events(2))
    assert "no worker" in (await queue.totals()).warnings[0]
    await trim(queue.server, days=AT_ONCE, megabytes=0)
    await queue.enrol("a", "file")
    await queue.enrol("b", "file")  # on another worker, which starts a moment later
    server.client.hincrby("{eventbus}:v1:meta", "open_until", -60_000)
    await queue.enrol_all({"b": "file", "late": "file"})
    assert [sink.backlog for sink in await queue.sinks()] == [2, 2, 0]
    async with queue.subscribe("b", everything) as subscription:
        assert events_of(await claim(subscription, 2)) == early
    assert (await queue.totals()).warnings == []


async def test_subscribers_share_and_a_slow_one_keeps_its_claim(brief):
    await brief.append(events := make_events(2))
    async with brief.subscribe("a", everything) as slow, brief.subscribe("a", everything) as other:
        assert events_of(await claim(slow, 1) + await claim(other, 1)) == events
        await anyio.sleep(1.3)
        assert await nothing_more(other)
        assert (await status_of(brief, "a")).workers == 2
    assert (await status_of(brief, "a")).workers == 0


async def test_a_claim_whose_reply_was_lost_comes_round_again(brief, monkeypatch):
    await brief.append(events := make_events(3))
    run = brief.server.run

    async def lose_the_reply(*arguments):
        monkeypatch.undo()
        await run(*arguments)
        raise QueueUnavailable("no reply")

    async with brief.subscribe("a", everything) as first, brief.subscribe("a", everything) as other:
        monkeypatch.setattr(brief.server, "run", lose_the_reply)
        with pytest.raises(QueueUnavailable):
            await first.claim(1)
        assert events_of(await claim(first, 1)) == events[:1]

        monkeypatch.setattr(brief.server, "run", lose_the_reply)
        with pytest.raises(QueueUnavailable):
            await first.claim(2)
        assert events_of(await claim(other, 2)) == events[1:]


async def test_a_rare_event_is_reached_without_claiming_more_than_was_asked(brief):
    await brief.append([*make_events(1000, "PostToolUse"), *(stops := make_events(3))])
    async with brief.subscribe("a", only_stops) as first, brief.subscribe("a", only_stops) as other:
        assert events_of(await first.claim(1)) == stops[:1]
        assert events_of(await claim(other, 2)) == stops[1:]


async def test_a_holder_that_cannot_renew_loses_its_turn(brief, server):
    await brief.append(events := make_events(3))

    async def hold():
        async with brief.subscribe("a", everything, exclusive=True) as subscription:
            await claim(subscription, 2)
            server.kill()
            await anyio.sleep(20)

    with pytest.RaisesGroup(SubscriptionLost):
        await hold()
    server.start()
    async with brief.subscribe("a", everything, exclusive=True) as subscription:
        again = await claim(subscription, 3)
    assert events_of(again) == events
    assert [delivery.suspect for delivery in again] == [True, True, False]


@pytest.mark.parametrize("keep_data", [True, False])
async def test_a_restart_misses_nothing_that_is_appended_after_it(brief, server, keep_data):
    await brief.enrol("b", "webhook")
    await brief.append(before := make_events(2))
    async with brief.subscribe("a", everything) as subscription:
        held = await claim(subscription, 1)
        server.restart(keep_data=keep_data)
        async with RedisQueue.open(server.settings()) as host:
            await host.append(after := make_events(2))
        await settle(subscription, held)
        owed = [*before[1:], *after] if keep_data else after
        assert events_of(await claim(subscription, len(owed))) == owed
    other = await status_of(brief, "b")
    assert (other.type, other.backlog) == ("webhook", 4 if keep_data else 2)


async def test_after_a_loss_of_data_a_fresh_workers_sink_misses_nothing(brief, server):
    server.client.flushall()
    await brief.restore()
    await brief.append(make_events(2))
    async with RedisQueue.open(server.settings()) as fresh:
        await fresh.enrol("b", "file")
        server.client.hincrby("{eventbus}:v1:meta", "open_until", -86_400_000)
        await fresh.enrol("late", "file")
    assert [sink.backlog for sink in await brief.sinks()] == [2, 2, 0]


async def test_the_next_holder_sits_out_a_pause(brief):
    await brief.append([make_event()])
    async with brief.subscribe("a", everything, exclusive=True):
        now = datetime.now(UTC)
        await brief.report("a", Problem("HTTP 429", now, retry_at := now + timedelta(seconds=0.3)))
    async with brief.subscribe("a", everything, exclusive=True):
        assert datetime.now(UTC) > retry_at - timedelta(milliseconds=5)


async def test_a_problem_leaves_with_its_worker_if_others_share_the_sink(brief, server):
    await brief.append([make_event()])
    async with brief.subscribe("a", everything), RedisQueue.open(server.settings()) as other:
        async with other.subscribe("a", everything):
            await other.report("a", Problem("no route", now := datetime.now(UTC), now))
            assert (await status_of(brief, "a")).problem
        assert (await status_of(brief, "a")).problem is None


async def test_a_sink_that_is_retired_under_a_worker_does_not_start_over(brief, server):
    await brief.append(make_events(2))
    async with RedisQueue.open(server.settings()) as operator:
        await operator.retire("a")
    await brief.restore()
    assert (await status_of(brief, "a")).backlog == 0


async def test_trimming_spares_what_is_unread_held_or_dead(queue, server):
    await queue.enrol_all({"a": "file", "b": "file"})
    await queue.append(events := make_events(304))
    async with queue.subscribe("a", everything) as a, queue.subscribe("b", everything) as b:
        await settle(a, await claim(a, 304))
        dead, _, *sent = await claim(b, 302)
        await settle(b, [dead], "dead", "HTTP 400")
        await settle(b, sent)
        await trim(queue.server, days=1, megabytes=1)
        assert (await queue.totals()).events == 304
        await trim(queue.server, days=AT_ONCE, megabytes=1)

    spared = [*events[:2], *events[-2:]]
    assert await found(queue) == spared
    totals = await queue.totals()
    assert (totals.counters, totals.bytes) == (
        {"expired": 300},
        sum(len(one.to_json()) for one in spared),
    )
    assert (await status_of(queue, "b")).backlog == 3
    assert await queue.requeue("b", [events[0].id]) == 1
    async with queue.subscribe("b", everything) as b:
        assert events_of(await claim(b, 4)) == spared
    check_keys(server.client)

    await queue.retire("b")
    await trim(queue.server, days=AT_ONCE, megabytes=1)
    assert (await queue.totals()).events == 0


async def test_the_size_cap_takes_the_oldest_and_says_when_it_cannot(queue):
    await queue.enrol("a", "file")
    await queue.append(events := make_events(30, text="x" * 99_000))
    await trim(queue.server, days=1, megabytes=1)
    assert "more than the cap of 1" in (await queue.totals()).warnings[0]
    async with queue.subscribe("a", everything) as subscription:
        await settle(subscription, await claim(subscription, 30))
    await trim(queue.server, days=1, megabytes=1)
    assert await found(queue) == events[20:]
    assert (await queue.totals()).warnings == []


async def test_dead_letters_go_only_for_the_size_cap_and_are_counted(queue):
    await queue.enrol("a", "file")
    await queue.append(events := make_events(30, text="x" * 99_000))
    async with queue.subscribe("a", everything) as subscription:
        _, *claimed = await claim(subscription, 30)
        await settle(subscription, claimed[:20], "dead", "HTTP 404")
        await settle(subscription, claimed[20:])
        await trim(queue.server, days=1, megabytes=1)
    assert await found(queue) == [events[0], *events[12:21]]
    assert (await queue.totals()).counters == {"expired": 9, "overflowed": 11}
    assert (await status_of(queue, "a")).dead == 9


async def test_a_bus_that_nobody_drains_stops_growing(queue, server, monkeypatch):
    monkeypatch.setattr(writing, "CEILING_BYTES", 1000)
    await queue.append([make_event(text="x" * 1000)])
    assert "no worker has delivered" in await refusal_of(server.settings())
    await queue.append([make_event()], even_if_full=True)
    await trim(queue.server, days=1, megabytes=1)  # a larger cap raises the ceiling
    await queue.append([make_event()])
    assert (await queue.totals()).events == 3


async def test_sessions_expire_by_age_and_number(queue, monkeypatch):
    def summary(id, days):
        at = datetime.now(UTC) - timedelta(days=days)
        return make_event(session_id=id, session=Session(id=id, started_at=at, updated_at=at))

    await queue.append([summary("old", 9), summary("a", 3), summary("b", 2), summary("c", 1)])
    await queue.append([summary("c", 5)])  # a late event does not turn a summary back
    await trim(queue.server, days=7, megabytes=1)
    assert [session.id for session in await queue.sessions(9)] == ["c", "b", "a"]
    monkeypatch.setattr(retention, "MAX_SESSIONS", 2)
    await trim(queue.server, days=7, megabytes=1)
    assert [session.id for session in await queue.sessions(9)] == ["c", "b"]


async def test_a_full_server_refuses_events_and_still_drains(queue, server):
    await queue.enrol("a", "file")
    await queue.append(make_events(100, text="x" * 50_000))
    server.client.config_set("maxmemory", server.client.info()["used_memory"] - 200_000)
    assert await refusal_of(server.settings()) == "Redis is out of memory"
    assert "When it is full" in (await queue.totals()).warnings[0]
    async with queue.subscribe("a", everything) as subscription:
        await queue.state("a").set("told", True)
        await queue.append([make_event("JobFinished")], even_if_full=True)
        await settle(subscription, await claim(subscription, 101))
    await trim(queue.server, days=30, megabytes=500)
    assert 0 < (await queue.totals()).events < 100
    await queue.append([event := make_event()])
    assert await queue.event(event.id) == event


async def test_an_unsafe_server_is_named_without_config(tmp_path):
    options = ("--maxmemory-policy", "allkeys-lru", "--rename-command", "CONFIG", "")
    with RedisServer(tmp_path / "unsafe", *options, aof=False) as unsafe:
        async with RedisQueue.open(unsafe.settings()) as queue:
            persistence, eviction = (await queue.totals()).warnings
    assert "appendonly yes" in persistence
    assert "allkeys-lru" in eviction


async def test_an_acl_user_needs_only_its_prefix(server):
    rules = "on >p/a#ss ~{team}:* +@read +@write +@scripting +@connection +time -@dangerous"
    server.client.execute_command("ACL", "SETUSER", "bus", *rules.split())
    url = f"redis://bus@127.0.0.1:{server.port}/3"
    async with RedisQueue.open(server.settings(url=url, password="p/a#ss", prefix="team")) as queue:
        await queue.enrol("a", "file")
        await queue.append([make_event()])
        async with queue.subscribe("a", everything, exclusive=True) as subscription:
            await settle(subscription, await claim(subscription, 1))
        assert (await status_of(queue, "a")).sent == 1
        await trim(queue.server, days=AT_ONCE, megabytes=1)
        totals = await queue.totals()
        assert (totals.events, "INFO" in totals.warnings[0]) == (0, True)
    assert "permission" in (await refusal_of(server.settings(url=url, password="p/a#ss"))).lower()


async def test_tls_checks_the_server_and_can_show_a_certificate(tmp_path):
    with RedisServer(tmp_path / "tls", tls=True) as server:
        assert "not trusted" in await refusal_of(server.settings(ca_file=None))
        server.client.config_set("tls-auth-clients", "yes")
        await refusal_of(server.settings())
        settings = server.settings(cert_file=server.ca_file, key_file=server.folder / "key.pem")
        async with RedisQueue.open(settings) as queue:
            await queue.append([event := make_event()])
            assert await found(queue) == [event]


async def test_each_failure_names_its_cause_and_no_secret(server, bus, monkeypatch):
    def at(port):
        return server.settings(url=f"redis://:{PASSWORD}@127.0.0.1:{port}")

    for url in (server.url.replace(PASSWORD, PASSWORD + "x"), f"redis://127.0.0.1:{server.port}"):
        assert "user name or password" in await refusal_of(server.settings(url=url))
    assert await refusal_of(at(bus.closed_port())) == "cannot reach Redis: Connection refused"

    async def answer_as_http(reader, writer):
        await reader.read(100)
        writer.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(answer_as_http, "127.0.0.1", 0) as web:
        assert "is not Redis" in await refusal_of(at(web.sockets[0].getsockname()[1]))
    monkeypatch.setattr(connection, "REPLY_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "did not answer" in await refusal_of(at(silent.getsockname()[1]))


async def test_a_foreign_entry_stops_nothing(brief, server):
    server.client.xadd("{eventbus}:v1:events", {"hello": "world"})
    await brief.append([event := make_event()])
    async with brief.subscribe("a", everything) as subscription:
        await settle(subscription, claimed := await claim(subscription, 1))
    assert events_of(claimed) == await found(brief) == [event]
    await trim(brief.server, days=AT_ONCE, megabytes=1)
    assert ((totals := await brief.totals()).events, totals.bytes) == (0, 0)
