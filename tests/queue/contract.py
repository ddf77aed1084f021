"""What every queue must do. A backend's test class inherits this and gives two fixtures:

`queue` is an open, empty queue. `opening` is Python source that defines `opening`, an async
context manager for that same queue, so that another process can use it and die.
"""

import asyncio
import sys
from contextlib import aclosing
from datetime import UTC, datetime, timedelta

import anyio
import pytest

from eventbus import Event, Session
from eventbus.hook.shim import new_id
from eventbus.queue.interface import Problem, Verdict
from eventbus.queue.query import Query

NOW = datetime.now(UTC)

DIE_HOLDING = """
import asyncio, os
async def main():
    async with opening as queue, queue.subscribe("a", lambda event: None) as subscription:
        first, second = await subscription.claim(2)
        first.attempts = 2
        await subscription.save_attempts([first])
        os._exit(0)
asyncio.run(main())
"""


def make_event(type="Stop", *, age=0, session_id="s1", project="/dev/shop", session=None, **data):
    return Event(
        id=new_id(),
        type=type,
        time=datetime.now(UTC) - timedelta(seconds=age),
        host="laptop",
        session_id=session_id,
        project=project,
        data=data,
        session=session,
    )


def make_events(count, type="Stop", **fields):
    return [make_event(type, number=number, **fields) for number in range(count)]


def everything(event):
    return None


def only_stops(event):
    return None if event.type == "Stop" else "not a Stop"


async def claim(subscription, count):
    claimed = []
    with anyio.fail_after(20):
        while len(claimed) < count:
            claimed += await subscription.claim(count - len(claimed))
    return claimed


async def nothing_more(subscription):
    with anyio.move_on_after(0.15):
        return not await subscription.claim(10)
    return True


async def settle(subscription, deliveries, state="sent", detail=""):
    await subscription.settle([Verdict(delivery, state, detail) for delivery in deliveries])


def events_of(deliveries):
    return [delivery.event for delivery in deliveries]


async def status_of(queue, name):
    return next(sink for sink in await queue.sinks() if sink.name == name)


async def fates_of(queue, event):
    return {fate.sink: (fate.state, fate.detail) for fate in await queue.fates(event.id)}


async def found(queue, newest_first=False, **conditions):
    return [event async for event in queue.scan(Query(**conditions), newest_first=newest_first)]


class QueueContract:
    @pytest.fixture(autouse=True)
    async def _two_sinks(self, queue):
        await queue.enrol("a", "file")
        await queue.enrol("b", "webhook")

    async def test_each_sink_gets_every_event_whole_and_in_order(self, queue):
        events = make_events(1200, text="naïve \u2028 \0 ☃")
        await queue.append(events[:700])
        for sink in "ab":
            async with queue.subscribe(sink, everything) as subscription:
                if sink == "a":
                    await queue.append(events[700:])
                claimed = await claim(subscription, 1200)
                assert events_of(claimed) == events
                assert not any(delivery.suspect or delivery.attempts for delivery in claimed)
                await settle(subscription, claimed)
        assert [(s.name, s.type, s.backlog, s.sent) for s in await queue.sinks()] == [
            ("a", "file", 0, 1200),
            ("b", "webhook", 0, 1200),
        ]
        assert (await queue.totals()).events == 1200

    async def test_a_claim_waits_for_an_event_and_keeps_to_its_limit(self, queue):
        async with queue.subscribe("a", everything) as subscription:
            claiming = asyncio.create_task(subscription.claim(2))
            await anyio.sleep(0.05)
            assert not claiming.done()
            await queue.append(events := make_events(3))
            assert events_of(await asyncio.wait_for(claiming, 20)) == events[:2]
            assert events_of(await claim(subscription, 1)) == events[2:]
            assert await nothing_more(subscription)

    async def test_the_route_chooses(self, queue):
        other, stop = make_event("PostToolUse"), make_event()
        await queue.append([other, stop])
        async with queue.subscribe("a", only_stops) as subscription:
            claimed = await claim(subscription, 1)
            assert events_of(claimed) == [stop]
            await settle(subscription, claimed)
        assert (await status_of(queue, "a")).backlog == 0
        assert (await fates_of(queue, other))["a"][0] in ("passed", "filtered")

    async def test_a_new_sink_starts_at_now_and_a_known_one_keeps_its_place(self, queue):
        await queue.append([before := make_event()])
        await queue.enrol("late", "file")
        await queue.enrol("a", "file")
        await queue.append([after := make_event()])
        async with queue.subscribe("late", everything) as subscription:
            assert events_of(await claim(subscription, 1)) == [after]
        async with queue.subscribe("a", everything) as subscription:
            assert events_of(await claim(subscription, 2)) == [before, after]
        assert (await fates_of(queue, before))["late"] == ("passed", "the sink was added later")

    async def test_leaving_gives_back_what_is_not_settled(self, queue):
        await queue.append(events := make_events(3))
        async with queue.subscribe("a", everything) as subscription:
            await settle(subscription, (await claim(subscription, 3))[1:2])
        async with queue.subscribe("a", everything) as subscription:
            again = await claim(subscription, 2)
            assert events_of(again) == [events[0], events[2]]
            assert not any(delivery.suspect for delivery in again)
            assert await nothing_more(subscription)

    async def test_a_dead_process_s_claims_come_back_suspect_with_their_attempts(
        self, queue, opening
    ):
        await queue.append(events := make_events(3))
        await anyio.run_process([sys.executable, "-c", opening + DIE_HOLDING], stderr=None)
        async with queue.subscribe("a", everything) as subscription:
            claimed = {one.event.id: one for one in await claim(subscription, 3)}
        assert [(claimed[e.id].suspect, claimed[e.id].attempts) for e in events] == [
            (True, 2),
            (True, 0),
            (False, 0),
        ]

    async def test_settling_twice_does_no_harm(self, queue):
        await queue.append([event := make_event()])
        async with queue.subscribe("a", everything) as subscription:
            claimed = await claim(subscription, 1)
            await settle(subscription, claimed)
            await settle(subscription, claimed, "dead", "a late verdict")
            await settle(subscription, claimed)
        status = await status_of(queue, "a")
        assert (status.sent, status.dead) == (1, 0)
        assert (await fates_of(queue, event))["a"][0] == "sent"

    async def test_exclusive_subscriptions_take_turns(self, queue):
        await queue.append(events := make_events(2))

        async def second():
            async with queue.subscribe("a", everything, exclusive=True) as subscription:
                return events_of(await claim(subscription, 2))

        async with queue.subscribe("a", everything, exclusive=True) as subscription:
            await claim(subscription, 1)
            waiting = asyncio.create_task(second())
            await anyio.sleep(0.2)
            assert not waiting.done()
        assert await asyncio.wait_for(waiting, 20) == events

    async def test_fates_and_backlog(self, queue):
        await queue.append(events := make_events(5))
        async with queue.subscribe("a", everything) as subscription:
            sent, merged, cancelled, _ = await claim(subscription, 4)
            await subscription.settle(
                [
                    Verdict(sent, "sent"),
                    Verdict(merged, "merged", "into a digest"),
                    Verdict(cancelled, "cancelled", "answered"),
                ]
            )
            assert [(await fates_of(queue, event))["a"] for event in events] == [
                ("sent", ""),
                ("merged", "into a digest"),
                ("cancelled", "answered"),
                ("held", ""),
                ("waiting", ""),
            ]
            status = await status_of(queue, "a")
            assert (status.backlog, status.sent, status.oldest) == (2, 1, events[3].time)
            await queue.report("a", Problem("HTTP 503", NOW, NOW))
            assert (await fates_of(queue, events[3]))["a"] == ("retrying", "HTTP 503")
        assert (await status_of(queue, "b")).backlog == 5
        assert await queue.fates("unknown") == []

    async def test_dead_letters_can_be_sent_again_or_discarded(self, queue):
        await queue.append(events := make_events(3))
        async with queue.subscribe("a", everything) as subscription:
            await settle(subscription, await claim(subscription, 3), "dead", "HTTP 400")
            letters = await queue.dead_letters(None, 2)
            assert [(one.sink, one.reason, one.event) for one in letters] == [
                ("a", "HTTP 400", events[2]),
                ("a", "HTTP 400", events[1]),
            ]
            assert await queue.dead_letters("b", 10) == []
            assert await queue.discard("a", [events[1].id, "unknown"]) == 1
            assert await queue.requeue("a", [events[0].id, "unknown"]) == 1
            (again,) = await claim(subscription, 1)
            assert (again.event, again.attempts) == (events[0], 0)
            await settle(subscription, [again])
        assert [one.event for one in await queue.dead_letters("a", 10)] == [events[2]]
        states = [(await fates_of(queue, event))["a"][0] for event in events]
        assert states == ["sent", "cancelled", "dead"]
        assert (await status_of(queue, "b")).backlog == 3

    async def test_requeue_backfills_a_later_sink(self, queue):
        await queue.append(events := make_events(2))
        await queue.enrol("late", "file")
        assert await queue.requeue("late", [event.id for event in events]) == 2
        assert await queue.requeue("nobody", [events[0].id]) == 0
        async with queue.subscribe("late", everything) as subscription:
            assert events_of(await claim(subscription, 2)) == events

    async def test_a_retired_sink_holds_nothing_and_returns_at_now(self, queue):
        await queue.retire("b")
        await queue.append([make_event()])
        assert [sink.name for sink in await queue.sinks()] == ["a"]
        await queue.enrol("b", "webhook")
        assert (await status_of(queue, "b")).backlog == 0

    async def test_a_problem_keeps_its_start_until_it_ends(self, queue):
        await queue.append([make_event()])
        later = NOW + timedelta(minutes=5)
        async with queue.subscribe("a", everything):
            await queue.report("a", Problem("HTTP 503", NOW, NOW))
            await queue.report("a", Problem("HTTP 502", later, later))
        await queue.report("b", Problem("cannot be imported", NOW))
        async with queue.subscribe("a", everything), queue.subscribe("b", everything):
            assert [s.problem for s in await queue.sinks()] == [
                Problem("HTTP 502", NOW, later),
                None,
            ]
        await queue.report("a", None)
        assert (await status_of(queue, "a")).problem is None

    async def test_each_sink_has_its_own_state(self, queue):
        state = queue.state("a")
        for key, value in {"x:1": {"n": [1]}, "x:2": "☃", "x*": 0, "y": False}.items():
            await state.set(key, value)
        await state.delete("x:2")
        await state.delete("never set")
        assert await state.items("x:") == {"x:1": {"n": [1]}}
        assert await state.items("x*") == {"x*": 0}
        assert len(await state.items()) == 3
        assert (await state.get("y"), await state.get("x:2")) == (False, None)
        assert await queue.state("b").items() == {}

    async def test_sessions_are_their_latest_summaries(self, queue):
        def summary(id, minutes, state):
            at = NOW + timedelta(minutes=minutes)
            session = Session(id=id, state=state, started_at=NOW, updated_at=at)
            return make_event(session_id=id, session=session)

        await queue.append([summary("abc", 0, "working"), summary("abd", 1, "working")])
        await queue.append([summary("abc", 2, "done"), summary("x", 3, "idle")])
        assert (await queue.session("abc")).state == "done"
        assert await queue.session("ab") is None
        assert [session.id for session in await queue.sessions(2)] == ["x", "abc"]
        assert [session.id for session in await queue.sessions(5, "ab")] == ["abc", "abd"]

    async def test_search(self, queue):
        edit = make_event(
            "PostToolUse", age=7200, tool_name="Edit", tool_input={"file_path": "/dev/shop/Ça.py"}
        )
        prompt = make_event("UserPromptSubmit", session_id="s2", prompt='Say "100%_ÉTÉ"\nnow')
        stops = make_events(300, project="/dev/blog")
        await queue.append([edit, prompt, *stops])
        hour_ago = NOW - timedelta(hours=1)

        assert await found(queue) == [edit, prompt, *stops]
        assert await found(queue, True, types=["stop"]) == stops[::-1]
        assert await found(queue, types=["User*", "PostToolUse"]) == [edit, prompt]
        assert await found(queue, session_id="s2") == [prompt]
        assert await found(queue, tools=["edit"]) == [edit]
        assert await found(queue, path="shop/*.py") == await found(queue, path="Ça") == [edit]
        assert await found(queue, text='"100%_été"\nNOW') == [prompt]
        assert await found(queue, project="shop") == [edit, prompt]
        assert await found(queue, until=hour_ago) == [edit]
        assert await found(queue, since=hour_ago, project="/dev/shop") == [prompt]
        assert await found(queue, text="prompt") == await found(queue, types=["Nothing"]) == []
        assert (await queue.event(edit.id), await queue.event("unknown")) == (edit, None)

    async def test_follow_gives_new_matches_only(self, queue):
        await queue.append([make_event()])
        async with aclosing(queue.follow(Query(types=["Stop"]))) as arriving:
            first = asyncio.ensure_future(anext(arriving))
            await anyio.sleep(0.3)
            await queue.append([make_event("Notification"), *(stops := make_events(2))])
            assert [await asyncio.wait_for(first, 20), await anext(arriving)] == stops
