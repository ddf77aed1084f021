from contextlib import asynccontextmanager
from itertools import pairwise

import anyio
import pytest

from eventbus.daemon.surroundings import HostSurroundings
from eventbus.dispatch.dispatcher import Dispatcher
from eventbus.dispatch.health import Timing
from eventbus.home import Home
from eventbus.privacy.redact import Redactor
from eventbus.queue.sqlite import SqliteQueue
from eventbus.settings import SinkSettings
from tests.dispatch.sinks import world
from tests.queue.contract import fates_of, make_event, make_events, status_of

QUICK = Timing(first_pause=0.005, longest_pause=0.02, between_attempts=(0, 0))
KINDS = ["Cooperative", "Obedient", "Plain"]


@pytest.fixture
async def queue(tmp_path):
    world.reset()
    async with SqliteQueue.open(tmp_path / "events.db") as opened:
        yield opened
    world.unblock.set()


def sink(kind="Cooperative", **keys):
    return SinkSettings(type=f"tests.dispatch.sinks:{kind}", **keys)


@asynccontextmanager
async def running(queue, grace=2, **sinks):
    root = queue.database.path.parent
    host = HostSurroundings(Home(root, root / "config.toml"), Redactor(literals=["hunter2-token"]))
    for name, settings in sinks.items():
        await queue.enrol(name, settings.kind)
    async with Dispatcher.open(queue, host, timing=QUICK, grace=grace) as dispatcher:
        await dispatcher.apply(sinks)
        yield dispatcher


async def until(condition):
    with anyio.fail_after(20):
        while not condition():
            await anyio.sleep(0.003)


async def drained(queue, *sinks):
    with anyio.fail_after(20):
        while await queue.owes(sinks or ["a"]):
            await anyio.sleep(0.003)


@pytest.mark.parametrize("kind", KINDS)
async def test_events_go_once_and_in_order_between_start_and_stop(queue, kind):
    async with running(queue, a=sink(kind)):
        await queue.append(events := make_events(150))
        await drained(queue)
    assert world.sent["a"] == events
    assert world.steps["a"] == ["start", "maintain", "stop"]
    assert await queue.state("a").get("last") == events[-1].id


@pytest.mark.parametrize("kind", [*KINDS, "Batches"])
async def test_each_failure_has_its_meaning(queue, kind):
    orders = ["reject", "skip", "raise", "raise once", "exit", "cancel", "nothing"]
    async with running(queue, a=sink(kind)):
        await queue.append(events := [make_event(do=order) for order in orders])
        await drained(queue)
    assert [(await fates_of(queue, event))["a"] for event in events] == [
        ("dead", "not for me"),
        ("cancelled", "it is gone"),
        ("dead", "KeyError: 'oops'"),
        ("sent", ""),
        ("dead", "RuntimeError: the sink raised SystemExit(3)"),
        ("dead", "RuntimeError: the sink raised CancelledError()"),
        ("sent", ""),
    ]
    if kind != "Batches":
        assert [world.calls["a"].count(event) for event in events] == [1, 1, 3, 2, 3, 3, 1]


async def test_an_outage_pauses_one_sink_and_uses_up_no_attempts(queue):
    world.down.add("a")
    async with running(queue, a=sink(token="hunter2-token"), b=sink()):
        await queue.append(events := make_events(20))
        await drained(queue, "b")
        await until(lambda: len(world.calls["a"]) > 6)
        status = await status_of(queue, "a")
        assert (status.backlog, status.dead) == (20, 0)
        assert status.problem.cause.startswith("down, with")
        assert "hunter2" not in status.problem.cause
        world.down.clear()
        await drained(queue)
    assert world.sent["a"] == world.sent["b"] == events
    assert (await status_of(queue, "a")).problem is None


async def test_a_wait_that_the_destination_asked_for_is_kept_even_in_a_hurry(queue):
    async with running(queue, a=sink()) as dispatcher:
        await queue.append([make_event(do="throttle")])
        await until(lambda: dispatcher.troubled)
        dispatcher.hurry()
        await anyio.sleep(0.1)
        problem = (await status_of(queue, "a")).problem
    assert len(world.calls["a"]) == 1
    assert (problem.retry_at - problem.since).total_seconds() == pytest.approx(60, abs=1)


@pytest.mark.parametrize(
    ("kind", "hang"),
    [("Cooperative", {"seconds": 60}), ("Obedient", {"do": "block"}), ("Plain", {"do": "block"})],
)
async def test_a_hang_ends_as_a_dead_letter_and_later_events_flow(queue, kind, hang):
    async with running(queue, a=sink(kind, timeout=0.3)):
        await queue.append([stuck := make_event(**hang), later := make_event()])
        await drained(queue)
    assert (await fates_of(queue, stuck))["a"] == ("dead", "TimeoutError: no result within 0.3 s")
    assert world.sent["a"] == [later]


async def test_a_sink_that_blocks_its_loop_delays_no_other(queue):
    async with running(queue, a=sink("Obedient", events="Stop"), b=sink(events="Notification")):
        await queue.append([make_event(do="block")])
        await until(lambda: world.calls["a"])
        await queue.append(others := make_events(5, "Notification"))
        await drained(queue, "b")
        assert (world.sent["a"], world.sent["b"]) == ([], others)
        world.unblock.set()


async def test_a_sink_that_hangs_as_it_is_built_joins_in_later(queue):
    async with running(queue, b=sink()) as dispatcher:
        await queue.enrol("a", "slow")
        await dispatcher.apply({"a": sink("SlowToBuild"), "b": sink()}, patience=0.2)
        await queue.append(events := make_events(2))
        await drained(queue, "b")
        assert "not finished loading" in dispatcher.faults["a"]
        world.unblock.set()
        await drained(queue)
    assert world.sent["a"] == events


async def test_concurrency_is_used_and_not_passed(queue):
    async with running(queue, a=sink(concurrency=4)):
        await queue.append(make_events(24, seconds=0.03))
        await drained(queue)
    assert (world.most_at_once, len(world.sent["a"])) == (4, 24)


async def test_a_sink_that_does_not_start_keeps_its_events(queue):
    world.down.add("start a")
    async with running(queue, a=sink()) as dispatcher:
        await queue.append(events := make_events(2))
        await until(lambda: dispatcher.troubled)
        assert "no such device" in (await status_of(queue, "a")).problem.cause
        world.down.clear()
        await drained(queue)
    assert world.sent["a"] == events


async def test_a_plan_holds_merges_and_cancels_at_the_sink_s_pace(queue):
    async with running(queue, a=sink("Digest")):
        await queue.append(burst := make_events(500, hold=0))
        await drained(queue)
        await queue.append([next_one := make_event(hold=0), soon := make_event(hold=0.3)])
        await drained(queue)
        await queue.append([held := make_event(hold=60)])
        await queue.append([make_event("Interrupt", hold=0)])
        await drained(queue)
    assert world.sent["a"] == [*burst, next_one, soon]
    sends = world.steps["a"][2:-1]
    assert sends[0][0] == 500
    assert all(later - earlier >= 0.1 for (_, earlier), (_, later) in pairwise(sends))
    assert (await fates_of(queue, burst[0]))["a"] == (
        "merged",
        f"sent together with {burst[-1].id}",
    )
    assert (await fates_of(queue, held))["a"] == ("cancelled", "answered")


async def test_an_event_that_breaks_the_plan_dies_alone(queue):
    async with running(queue, a=sink("Digest")):
        await queue.append([broken := make_event(), good := make_event(hold=0)])
        await drained(queue)
    assert (await fates_of(queue, broken))["a"] == ("dead", "KeyError: 'hold'")
    assert world.sent["a"] == [good]


async def test_tool_output_and_nested_events_go_only_where_asked(queue):
    read = make_event("PostToolUse", tool_name="Bash", tool_response={"stdout": "private"})
    nested = make_event()
    nested.nested = True
    async with running(queue, a=sink(), b=sink(tool_output=True)):
        await queue.append([read, nested])
        await drained(queue, "a", "b")
    assert [b"private" in event.to_json() for event in world.sent["a"]] == [False]
    assert world.sent["b"] == [read]


async def test_a_narrowed_filter_also_holds_for_the_backlog(queue):
    world.down.add("a")
    async with running(queue, a=sink()) as dispatcher:
        await queue.append([secret := make_event(project="/dev/secret"), public := make_event()])
        await until(lambda: dispatcher.troubled)
        await dispatcher.apply({"a": sink(projects=["shop"])})
        world.down.clear()
        await drained(queue)
    assert world.sent["a"] == [public]
    assert (await fates_of(queue, secret))["a"][0] == "filtered"


async def test_a_new_config_restarts_only_what_changed_and_keeps_the_last_good(queue):
    async with running(queue, a=sink(), b=sink(), c=sink()) as dispatcher:
        await until(lambda: all(len(world.steps[name]) == 2 for name in "abc"))
        await dispatcher.apply({"a": sink(), "b": sink(token="new"), "c": sink(tokn="x")})
        await queue.append([make_event()])
        await drained(queue, *"abc")
        assert dispatcher.faults == {"c": "sinks.c.tokn: unknown key (did you mean 'token'?)"}
    assert [world.steps[name].count("start") for name in "abc"] == [1, 2, 1]


async def test_closing_finishes_a_short_send_and_leaves_a_long_one_owed(queue):
    sinks = {"a": sink(events="Stop"), "b": sink(events="Notification")}
    async with running(queue, grace=1.5, **sinks):
        await queue.append([make_event(seconds=0.2), make_event("Notification", seconds=60)])
        await until(lambda: world.calls["a"] and world.calls["b"])
    assert [(one.sent, one.backlog) for one in await queue.sinks()] == [(1, 0), (0, 1)]
