import pytest

from eventbus.intake.fold import bounds
from eventbus.intake.memo import load_memo
from eventbus.privacy.redact import Redactor
from eventbus.privacy.scrub import Scrubber
from tests.intake.rig import Story, bash
from tests.sandbox import captured_payload, payload

NEWS = "<task-notification>\n<status>completed</status>"


@pytest.fixture
def working(story):
    story.say("SessionStart", source="startup")
    story.say("UserPromptSubmit", "A", prompt="First")
    return story


def test_a_late_tool_event_counts_but_reopens_nothing(working):
    working.say("Stop", "A")
    (late,) = working.tell(bash("PostToolUse", "ls", prompt_id="A"))
    assert (late.session, working.session().state) == (None, "done")
    working.say("SessionEnd", reason="other")
    working.tell(bash("PostToolUse", "pwd", prompt_id="A"))
    assert (working.session().state, working.session().counts.tool_calls) == ("ended", 2)


def test_each_event_keeps_the_summary_of_its_own_moment(working):
    working.say("Stop", "A", last_assistant_message="Done.")
    assert [event.session.state for event in working.events] == ["idle", "working", "done"]


def test_a_prompt_typed_in_mid_turn_joins_the_turn(working):
    started = working.session().turn.started_at
    working.say("UserPromptSubmit", "A", prompt="Second")
    assert working.say("Stop", "A").turn.started_at == started
    assert working.outcomes == [("First", "done"), ("Second", "done")]
    assert "TurnAbandoned" not in working.types


def test_a_queued_prompt_can_get_a_turn_that_nothing_announces(working):
    working.say("UserPromptSubmit", "A", prompt="Second")
    working.say("Stop", "A")
    working.tell(bash("PostToolUse", "late", prompt_id="A"))
    assert working.session().state == "done"
    working.tell(bash("PostToolUse", "ls", prompt_id="B"))
    assert working.outcomes == [("First", "done"), ("Second", "working")]
    working.say("Interrupt", "B")
    assert working.outcomes == [("First", "done"), ("Second", "interrupted")]


def test_an_interrupt_that_the_next_prompt_overtook_spares_the_new_turn(working):
    working.say("UserPromptSubmit", "B", prompt="Second")
    assert working.say("Interrupt", "A", after=0.01).state == "working"
    assert working.outcomes == [("First", "interrupted"), ("Second", "working")]


def test_a_failure_that_follows_the_end_corrects_the_outcome(working):
    working.say("SessionEnd", reason="other")
    session = working.say("StopFailure", "A", error="rate_limit", after=0.01)
    assert (session.state, session.error) == ("ended", "rate_limit")
    assert working.outcomes == [("First", "failed")]


def test_esc_between_turns_leaves_the_finished_request_alone(working):
    working.say("Stop", "A")
    assert working.say("Interrupt", "B").state == "done"


def test_news_of_background_work_does_not_undo_an_interruption(working):
    working.say("Interrupt", "A")
    working.say("UserPromptSubmit", "B", prompt=NEWS)
    working.say("Stop", "B")
    assert working.outcomes == [("First", "interrupted")]


def test_background_news_is_known_with_hashed_prompts():
    story = Story(Scrubber(Redactor(), hash_prompts=True))
    story.say("UserPromptSubmit", "A", prompt="First")
    story.say("Stop", "A")
    (request,) = story.say("UserPromptSubmit", "B", prompt=NEWS).requests
    assert (request.outcome, request.text[:7]) == ("working", "sha256:")


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("mid_turn", "state"), [(False, "done"), (True, "working")])
def test_a_denied_prompt_starts_no_turn(working, order, mid_turn, state):
    prompt_id = "A" if mid_turn else "B"
    working.say("Notification" if mid_turn else "Stop", "A", after=10)
    pair = [
        payload("UserPromptSubmit", prompt_id=prompt_id, prompt="Forbidden"),
        payload("RuleDecided", prompt_id=prompt_id, event="UserPromptSubmit", action="deny"),
    ]
    for body in pair[::order]:
        working.tell(body, after=0.01)
    assert working.outcomes == [("First", state)]
    assert (working.events[-1].session.state, working.session().counts.prompts) == (state, 1)


def test_resume_reopens_the_session_and_compaction_keeps_the_turn(working):
    assert working.say("SessionStart", "A", source="compact").state == "working"
    working.say("SessionEnd", reason="other")
    session = working.say("SessionStart", source="resume")
    assert (session.state, session.end_reason, session.unfinished) == ("idle", None, True)


def test_time_is_split_into_working_and_waiting(working):
    working.tell(bash("PermissionRequest", "make"), after=10)
    working.tell(bash("PostToolUse", "make", duration_ms=20_000), after=50)
    working.say("Stop", "A", after=5)
    counts = working.say("SessionEnd", after=1000).counts
    assert (counts.working_seconds, counts.waiting_seconds) == (35, 30)


@pytest.mark.parametrize(
    ("then", "after", "state"),
    [
        (bash("PostToolUse", "make"), 0.01, "working"),
        (bash("PostToolUseFailure", "make"), 0.01, "working"),
        (bash("PostToolUse", "next", duration_ms=5), 3, "working"),
        (bash("PostToolUse", "earlier", duration_ms=5), 0.02, "waiting"),
        (bash("PostToolUse", "parallel", duration_ms=9000), 8, "waiting"),
        (bash("PreToolUse", "make"), 1, "waiting"),
        (bash("PostToolUse", "make", agent_id="helper"), 3, "waiting"),
        (bash("ApprovalDecided", "make", action="deny"), 3, "working"),
        (bash("ApprovalDecided", "other", action="allow"), 3, "waiting"),
        (bash("RuleDecided", "make", event="PermissionRequest", action="allow"), 0.01, "working"),
        (bash("RuleDecided", "make", event="PermissionRequest", action="ask"), 0.01, "waiting"),
        (bash("RuleDecided", "make", event="PreToolUse", action="allow"), 0.01, "waiting"),
        (payload("Notification", notification_type="permission_prompt"), 6, "waiting"),
        (payload("Stop"), 3, "done"),
    ],
)
def test_what_closes_a_dialog(working, then, after, state):
    working.tell(bash("PermissionRequest", "make"))
    (event,) = working.tell(then, after=after)
    assert working.session().state == state
    assert state == "waiting" or event.session.pending is None


def test_a_verdict_can_come_before_its_dialog_and_answers_only_one(working):
    working.tell(bash("RuleDecided", "make", event="PermissionRequest", action="allow"))
    assert working.tell(bash("PermissionRequest", "make"), after=0.01)[0].session.pending is None
    assert working.tell(bash("PermissionRequest", "make"))[0].session.state == "waiting"


def test_a_background_agents_dialog_outlives_the_turn(working):
    working.tell(bash("PermissionRequest", "audit", agent_id="a1"))
    working.tell(bash("PermissionRequest", "make"))
    session = working.say("Stop", "A", background_tasks=[{"id": "a1", "type": "subagent"}])
    assert (session.state, session.pending.subject) == ("waiting", "audit")
    assert working.say("SubagentStop", agent_id="a1", agent_type="Explore").state == "done"


@pytest.mark.parametrize("answer", ["ElicitationResult", "PostToolUse"])
def test_elicitation(working, answer):
    working.tell(captured_payload("Elicitation", session_id="s1"))
    assert working.session().pending.subject == "Which environment?"
    session = working.say(answer, mcp_server_name="deploy", tool_name="mcp__deploy__go", after=0.1)
    assert session.state == "working"


def test_tasks_survive_disorder_and_can_be_deleted(working):
    def update(**fields):
        return working.say("PostToolUse", tool_name="TaskUpdate", tool_input=fields).tasks

    update(taskId="1", status="in_progress")
    working.tell(captured_payload("PostToolUse-TaskCreate", session_id="s1"))
    (task,) = working.events[-1].session.tasks
    assert (task.subject, task.status) == ("Write cart total", "in_progress")
    working.tell(captured_payload("PostToolUse-TodoWrite", session_id="s1", agent_id="a1"))
    assert update(taskId="1", status="deleted") == []


def test_the_current_request_keeps_more_files_than_past_ones(working):
    for n in range(120):
        working.say("PostToolUse", "A", tool_name="Write", tool_input={"file_path": f"/{n}.py"})
    assert len(working.say("Stop", "A").request.files) == 120
    first, _ = working.say("UserPromptSubmit", "B", prompt="Second").requests
    assert first.files == [f"/{n}.py" for n in range(90, 120)]


def test_a_long_session_has_a_bounded_summary(story):
    for n in range(130):
        long = f"{n} " + "word " * 1000
        story.say("UserPromptSubmit", str(n), prompt=long)
        story.say("PostToolUse", tool_name="Edit", tool_input={"file_path": f"/src/{n}.py"})
        story.tell(bash("PostToolUseFailure", long, error=f"Exit code 1 {long} 3 failed"))
        story.say("TaskCreated", task_id=n, task_subject="A task")
        story.say("Stop", str(n))
        del story.events[:-1]
    session = story.session()
    assert [request.text.split()[0] for request in session.requests[:2]] == ["0", "119"]
    assert (len(session.files), session.files[-1]) == (bounds.FILES, "/src/129.py")
    assert (len(session.tasks), session.counts.prompts) == (bounds.TASKS, 130)
    assert session.failures[-1].output.startswith("Exit code 1")
    assert session.failures[-1].output.endswith("3 failed")
    assert len(story.events[-1].to_json()) < 100_000


@pytest.mark.parametrize("stored", [b"", b'{"v": 99, "outcome": "failed"}', b"\xff"])
def test_a_memo_of_another_version_is_rebuilt_from_the_summary(working, stored):
    session = working.session()
    memo = load_memo(session, stored)
    assert (memo.outcome, memo.turn_requests) == (None, [session.request.id])
