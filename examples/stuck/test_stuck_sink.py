from stuck_sink import StuckSink

from eventbus.testing import SinkRunner, make_event


def bash(type):
    return make_event(type, tool_name="Bash", tool_input={"command": "make"})


def test_failures_in_a_row_raise_an_event_and_leave_a_note():
    with SinkRunner(StuckSink, failures=2) as runner:
        runner.send(bash("PostToolUseFailure"), bash("PostToolUseFailure"))

        assert [(event.type, event.data["command"]) for event in runner.raised] == [
            ("Stuck", "make")
        ]
        assert runner.notes() == ["2 commands failed in a row. Try another way."]


def test_a_success_starts_the_count_again():
    with SinkRunner(StuckSink, failures=2) as runner:
        runner.send(bash("PostToolUseFailure"), bash("PostToolUse"), bash("PostToolUseFailure"))

        assert runner.raised == []


def test_a_repeated_delivery_counts_once():
    failure = bash("PostToolUseFailure")

    with SinkRunner(StuckSink, failures=2) as runner:
        runner.send(failure, failure)

        assert runner.raised == []
        assert runner.state == {failure.session_id: [failure.id]}
