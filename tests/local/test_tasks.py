import os

import pytest

from eventbus.errors import UserError
from eventbus_sinks.notes import units
from eventbus_sinks.tasks import store
from tests.local.rig import OTHER, ask, end, hook, start, todos
from tests.sandbox import captured_session


async def test_a_stop_records_what_is_done_and_what_is_left_open(rig):
    await rig.play(*captured_session("tasks"))

    assert rig.statuses() == {
        "Test cart total": "open",
        "Add a cart total": "done",
        "Write cart total": "done",
    }
    assert next(iter(rig.tasks())) == "Test cart total"
    assert rig.tasks()["Add a cart total"].files == ["/home/dev/shop/cart.py"]


@pytest.mark.parametrize(
    ("ending", "status", "reason"),
    [
        (hook("Interrupt", source="user", reason="stop"), "interrupted", None),
        (hook("StopFailure", error="rate_limit"), "failed", "rate_limit"),
        (end(), "interrupted", None),
    ],
)
async def test_running_work_shares_the_fate_of_its_turn(rig, ending, status, reason):
    await rig.play(start(), ask("Ship"), todos(a="completed", b="in_progress", c="pending"))
    assert rig.statuses() == {"Ship": "working", "a": "done", "b": "working", "c": "open"}

    await rig.play(ending)

    assert rig.statuses() == {"Ship": status, "a": "done", "b": status, "c": "open"}
    assert rig.tasks()["Ship"].reason == reason


async def test_without_task_tools_the_request_of_a_killed_session_is_the_task(rig, dead_pid):
    await rig.play(start(), ask("Migrate"), pid=dead_pid)
    await rig.notice_death()
    assert rig.statuses() == {"Migrate": "interrupted"}

    await rig.play(start("resume"))

    assert rig.note("tasks").endswith("- [interrupted] The user's request: Migrate")


@pytest.mark.parametrize(("running", "status"), [("subagent", "interrupted"), ("shell", "done")])
async def test_an_end_cuts_off_a_request_that_waits_for_its_subagent(rig, running, status):
    stop = hook("Stop", background_tasks=[{"id": "a", "type": running, "status": "running"}])

    await rig.play(start(), ask("Review"), stop, end(), start("resume"))

    assert rig.statuses() == {"Review": status}
    assert ("Review" in rig.note("tasks")) == (status == "interrupted")


async def test_a_new_item_under_a_completed_ones_id_is_open(rig):
    old, new = ({"task_id": "1", "task_subject": subject} for subject in ("old", "new"))
    await rig.play(hook("TaskCompleted", **old), hook("TaskCreated", **old))
    assert rig.statuses() == {"old": "done"}

    await rig.play(hook("TaskCreated", **new))

    assert rig.statuses() == {"old": "done", "new": "open"}


async def test_only_the_last_turns_requests_are_handed_back(rig):
    await rig.play(start(), ask("Wrong way"), hook("Interrupt"), ask("Right way"), ask("And docs"))
    await rig.play(end(), start("resume"))

    assert {subject: task.open for subject, task in rig.tasks().items()} == {
        "Wrong way": False,
        "Right way": True,
        "And docs": True,
    }
    assert rig.statuses()["Wrong way"] == "interrupted"
    assert "Wrong way" not in rig.note("tasks")


async def test_a_closed_task_stays_closed_when_the_list_is_reordered(rig):
    await rig.play(start(), ask("Ship"), todos(alpha="pending", beta="pending"))
    rig.close("alpha")

    await rig.play(todos(beta="pending", alpha="in_progress"), hook("Stop"), end(), start("resume"))

    assert rig.statuses() == {"Ship": "done", "alpha": "closed", "beta": "open"}
    assert rig.note("tasks").endswith("\n\n- [open] beta")


async def test_an_unknown_or_ambiguous_id_closes_nothing(rig):
    await rig.play(start(), todos(**{f"t{number}": "pending" for number in range(17)}))
    ids = [task.id for task in rig.tasks().values()]
    shared = max("0123456789abcdef", key=lambda digit: sum(id[0] == digit for id in ids))

    for typed, message in [("nope", "No task"), ("", "No task"), (shared, "More than one")]:
        with pytest.raises(UserError, match=message):
            store.close_tasks(rig.home.sink_folder("tasks"), ids[0], typed)

    assert set(rig.statuses().values()) == {"open"}


async def test_finished_work_outlives_the_summary_and_deleted_items_go(rig):
    await rig.play(start(), todos(kept="completed", dropped="pending"), todos(new="pending"))
    turns = [one for number in range(30) for one in (ask(f"r{number}"), hook("Stop"))]

    await rig.sinks["tasks"].send_batch(rig.take(*turns))

    assert rig.statuses() == {"kept": "done", "new": "open"} | {f"r{n}": "done" for n in range(30)}


async def test_a_replay_changes_nothing_and_hands_nothing_back(rig):
    events = rig.take(start(), ask("Ship"), end(), start("resume"), ask("Go on"), hook("Stop"))
    await rig.deliver(events)
    before = rig.tasks()

    await rig.deliver(events[:-2])

    assert rig.tasks() == before
    assert rig.note("tasks") == ""


async def test_a_long_list_is_cut_to_size_with_the_running_item_first(rig):
    many = {f"{number} {'🛒' * 300}": "pending" for number in range(90)}
    await rig.play(start(), ask("Ship"), todos(**many, last="in_progress"), end(), start("resume"))

    assert units(rig.note("tasks")) <= 2500
    assert "- [interrupted] last" in rig.note("tasks")
    assert rig.note("tasks").endswith(" more)")


async def test_old_and_damaged_files_go_or_are_passed_over(rig, monkeypatch):
    folder = rig.home.sink_folder("tasks")
    await rig.play(ask("Old"))
    (old,) = folder.glob("*.json")
    os.utime(old, (0, 0))
    await rig.play(ask("New", OTHER), ask("Odd id", "../../x"))
    (folder / "damaged.json").write_text('{"v": 2')

    await rig.sinks["tasks"].maintain()
    assert set(rig.statuses()) == {"New", "Odd id"}
    assert [task.subject for task in store.list_tasks(folder, OTHER)] == ["New"]

    monkeypatch.setattr(store, "MOST_SESSIONS", 1)
    await rig.sinks["tasks"].maintain()
    assert len(list(folder.glob("*.json"))) == 1


async def test_a_prompt_that_a_rule_denies_leaves_no_task(rig):
    rig.pace(seconds=1)
    await rig.play(start(), ask("Ship"), hook("Stop"), ask("Refused") | {"prompt_id": "p2"})
    assert rig.statuses() == {"Ship": "done", "Refused": "working"}
    await rig.play(hook("RuleDecided", event="UserPromptSubmit", action="deny", prompt_id="p2"))
    assert rig.statuses() == {"Ship": "done"}
