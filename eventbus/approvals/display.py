"""A request as it is put before the user: every field, and every character made visible."""

import difflib
import json
import re
import unicodedata
from collections.abc import Callable
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from eventbus.approvals.channel import Request
from eventbus.hook.approve import MAX_SHOWN

_UNUSUAL = re.compile(r"[^\t\n -~]")
# Letters, marks and symbols that are drawn as nothing, or as a blank.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc"
    "\U0001d159\U000e0100-\U000e01ef]"
)
_PADDING = re.compile(r"\n(?:[ \t]*\n){8}|[ \t]{300}")
_FIRST = ("command", "file_path", "notebook_path", "url")
# Comparing lines takes quadratic time. A longer edit is shown as its old and its new text.
_MAX_DIFF_LINES = 400


class Field(Struct):
    name: str
    text: str
    #: Each line of a diff starts with "+", "-" or a space.
    kind: Literal["text", "diff"] = "text"


class Card(Struct, kw_only=True):
    id: str
    tool: str
    session_id: str | None
    project: str | None
    cwd: str | None
    subagent: str | None
    since: datetime
    until: datetime
    fields: list[Field]
    #: False if `fields` leaves something out.
    allowable: bool
    cautions: list[str]


def card_of(request: Request, redact: Callable[[Any], Any] | None = None) -> Card:
    """`redact` is for a viewer on another machine, who cannot allow what it takes out."""
    tool_input, cautions = request.tool_input, []
    if tool_input is None:
        cautions.append(f"It is over {MAX_SHOWN // 1000} KB, so only its terminal can allow it.")
    elif redact and (tool_input := redact(tool_input)) != request.tool_input:
        cautions.append("It holds a secret, which stays on its machine. Allow it there.")
    allowable = not cautions
    fields = _fields(request.tool_name, tool_input or {})
    shown = [Field(reveal(field.name), reveal(field.text), field.kind) for field in fields]
    if shown != fields:
        cautions.append("It holds invisible characters, shown here by their codes.")
    if any(_PADDING.search(field.text) for field in fields):
        cautions.append("A long blank stretch may push part of it out of view. Read from the top.")
    return Card(
        id=request.id,
        tool=reveal(request.tool_name),
        session_id=request.session_id and reveal(request.session_id),
        project=request.project and reveal(request.project),
        cwd=request.cwd and reveal(request.cwd),
        subagent=request.agent_type and reveal(request.agent_type),
        since=request.since,
        until=request.until,
        fields=shown,
        allowable=allowable,
        cautions=cautions,
    )


def reveal(text: str) -> str:
    """Spell out what is invisible, steers a terminal or changes the order of its neighbours."""

    def spell(match: re.Match[str]) -> str:
        character = match[0]
        hidden = unicodedata.category(character)[0] in "CZ" or _BLANK.match(character)
        return f"⟨U+{ord(character):04X}⟩" if hidden else character

    return _UNUSUAL.sub(spell, text)


def _fields(tool: str, tool_input: dict[str, Any]) -> list[Field]:
    rest = dict(tool_input)
    fields = [_field(name, rest.pop(name)) for name in _FIRST if name in rest]
    old, new = rest.get("old_string"), rest.get("new_string")
    if tool == "Edit" and isinstance(old, str) and isinstance(new, str):
        fields.append(Field("change", _diff(old.split("\n"), new.split("\n")), "diff"))
        del rest["old_string"], rest["new_string"]
    return fields + [_field(name, value) for name, value in rest.items()]


def _field(name: str, value: Any) -> Field:
    text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
    return Field(name, text)


def _diff(old: list[str], new: list[str]) -> str:
    steps = [("replace", 0, len(old), 0, len(new))]
    if max(len(old), len(new)) <= _MAX_DIFF_LINES:
        steps = list(difflib.SequenceMatcher(None, old, new).get_opcodes())
    lines = []
    for verb, old_start, old_end, new_start, new_end in steps:
        lines += [("  " if verb == "equal" else "- ") + line for line in old[old_start:old_end]]
        if verb != "equal":
            lines += ["+ " + line for line in new[new_start:new_end]]
    return "\n".join(lines)
