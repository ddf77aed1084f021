"""The kit for sink authors. The tests of the command sink use it too."""

import threading
from datetime import timedelta

import anyio
import pytest

from eventbus import Plan, Retry, Sink
from eventbus.errors import UserError
from eventbus.testing import Conversation, SinkRunner, make_event


class Counter(Sink):
    def send(self, event):
        if event.get("down"):
            raise Retry("down")
        seen = anyio.from_thread.run(self.state.get, "seen") or []
        anyio.from_thread.run(self.state.set, "seen", [*seen, event.get("tool_response")])


def test_events_carry_the_real_summary_and_are_redacted():
    chat = Conversation(attended=False)
    chat.event("UserPromptSubmit", prompt="Use ghp_" + "a1B2" * 9)

    session = chat.event("Stop").session

    assert (session.finished, session.attended) == (True, False)
    assert session.request.text.startswith("Use ")
    assert "a1B2" not in session.request.text


@pytest.mark.parametrize(("config", "seen"), [({}, None), ({"tool_output": True}, "text")])
def test_a_sink_gets_what_the_daemon_would_give_it(config, seen):
    stop = make_event("Stop")

    with SinkRunner(Counter, events=["PostToolUse"], **config) as runner:
        runner.send(make_event("PostToolUse", tool_response="text"), stop)
        first = runner.sink
        runner.restart()

        assert runner.sink is not first
        assert runner.state == {"seen": [seen]}
        assert list(runner.skipped) == [stop.id]


def test_an_event_whose_send_raised_stays_waiting():
    event = make_event("Stop", down=True)

    with SinkRunner(Counter) as runner:
        with pytest.raises(Retry):
            runner.send(event)
        assert runner.waiting == [event]

        runner.waiting[0].data["down"] = False
        runner.send()
        assert runner.waiting == []


def test_an_unknown_option_is_refused():
    with pytest.raises(UserError, match="colour"):
        SinkRunner(Counter, colour="red")


def test_a_plan_that_never_sends_does_not_hang_the_test():
    class Dawdler(Counter):
        def plan(self, waiting, now):
            return Plan(again_at=now + timedelta(hours=1))

    with SinkRunner(Dawdler) as runner:
        runner.send(make_event("Stop"))

    assert len(runner.waiting) == 1


def test_a_failed_start_is_raised_and_leaves_no_thread():
    class Unready(Counter):
        async def start(self):
            raise OSError("no device")

    before = set(threading.enumerate())

    with pytest.raises(OSError, match="no device"), SinkRunner(Unready):
        pass

    for thread in set(threading.enumerate()) - before:
        thread.join(20)
        assert not thread.is_alive()
