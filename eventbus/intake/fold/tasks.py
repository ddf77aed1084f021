"""Claude's own task list, from either family of task tools."""

from eventbus.event import Event
from eventbus.intake.fold.bounds import LINE, NAME, TASKS, objects_at, text_of
from eventbus.intake.memo import Memo
from eventbus.session import Session, Task

_TOOLS = ("TaskCreate", "TaskUpdate", "TaskList", "TodoWrite")


def follow_event(session: Session, memo: Memo, event: Event) -> bool:
    task_id, subject = event.get("task_id"), event.get("task_subject")
    if event.type == "TaskCreated":
        return _create(session, task_id, subject)
    return _update(session, task_id, subject, "completed")


def follow_tool(session: Session, memo: Memo, event: Event) -> bool:
    tool = event.data.get("tool_name")
    if tool not in _TOOLS or event.get("tool_response", "success") is False:
        return False
    subject = event.get("tool_input", "subject")
    if tool == "TaskCreate":
        return _create(session, event.get("tool_response", "task", "id"), subject)
    if tool == "TaskUpdate":
        status = event.get("tool_input", "status")
        return _update(session, event.get("tool_input", "taskId"), subject, status)
    if tool == "TaskList":
        # It cannot remove a task: the client forgets a list soon after all of it is completed.
        listed = objects_at(event, "tool_response", "tasks")[:TASKS]
        changes = [_update(session, t.get("id"), t.get("subject"), t.get("status")) for t in listed]
        return any(changes)
    return _replace_todos(session, event)


def _replace_todos(session: Session, event: Event) -> bool:
    if event.get("agent_id") or type(event.get("tool_input", "todos")) is not list:
        return False  # a subagent has a list of its own
    before, session.tasks = session.tasks, []
    for number, todo in enumerate(objects_at(event, "tool_input", "todos")[: 10 * TASKS], 1):
        _update(session, number, todo.get("content"), todo.get("status"))
    return session.tasks != before


def _create(session: Session, given_id: object, subject: object) -> bool:
    """Both the tool and an event report it, maybe late. Other wording means the id is reused."""
    task_id = text_of(given_id, NAME)
    same = (text_of(subject, LINE), _unnamed(task_id))
    reused = any(
        task.id == task_id and task.status == "completed" and task.subject not in same
        for task in session.tasks
    )
    return _update(session, task_id, subject, "pending" if reused else None)


def _unnamed(task_id: str) -> str:
    return f"Task {task_id}"


def _update(session: Session, given_id: object, subject: object, status: object) -> bool:
    """Create or change a task. An update can arrive before the creation."""
    if not (task_id := text_of(given_id, NAME)):
        return False
    tasks = session.tasks
    old = next((task for task in tasks if task.id == task_id), None)
    if status == "deleted":
        session.tasks = [task for task in tasks if task is not old]
        return old is not None
    new = Task(
        task_id,
        text_of(subject, LINE) or (old.subject if old else _unnamed(task_id)),
        text_of(status, NAME) or (old.status if old else "pending"),
    )
    if old:
        tasks[tasks.index(old)] = new
    else:
        tasks.append(new)
    if len(tasks) > TASKS:
        tasks.remove(next((task for task in tasks if task.status == "completed"), tasks[0]))
    return new != old
