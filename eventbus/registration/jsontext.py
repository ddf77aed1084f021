"""Edits to valid JSON text that leave every other character where it is."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

#: Keys and indexes, from the top down.
Address = Sequence[str | int]

_DECODER = json.JSONDecoder()
_FILLER = re.compile(r"[ \t\r\n,:]*")
_INDENT = re.compile(r"[ \t]*")


class Member(NamedTuple):
    """A pair of an object or an item of an array, with its offsets in the text."""

    key: str | int
    start: int
    value: int
    end: int


class Container(NamedTuple):
    opening: int
    members: list[Member]
    closing: int


def container(text: str, address: Address) -> Container:
    found = _read_container(text, _skip(text, 0))
    for key in address:
        found = _read_container(text, {member.key: member for member in found.members}[key].value)
    return found


def append(text: str, address: Address, value: object, key: str | None = None) -> str:
    """Add an item to an array, or with `key` a pair to an object, laid out like its neighbours."""
    opening, members, closing = container(text, address)
    newline = "\r\n" if "\r\n" in text else "\n"
    indented = re.search(r"\n([ \t]+)\S", text)
    step = indented[1] if indented else "  "

    if members:
        start = end = members[-1].end
        before = text[: members[-1].start]
        gap = before[len(before.rstrip()) :]
        if "\n" in gap:
            gap = newline + gap.rpartition("\n")[2]
        head, tail = "," + gap, ""
    else:
        start, end = opening + 1, closing
        tail = newline + _match(_INDENT, text, text.rfind("\n", 0, opening) + 1)
        head = gap = tail + step

    rendered = json.dumps(value, ensure_ascii=False, indent=step if "\n" in gap else None)
    label = "" if key is None else f"{json.dumps(key)}: "
    return text[:start] + head + label + rendered.replace("\n", gap) + tail + text[end:]


def remove(text: str, address: Address) -> str:
    """Take out a member, with the comma and the space that `append` would have added."""
    opening, members, closing = container(text, address[:-1])
    index = {member.key: index for index, member in enumerate(members)}[address[-1]]
    if len(members) == 1:
        start, end = opening + 1, closing
    elif index == 0:
        start, end = members[0].start, members[1].start
    else:
        start, end = members[index - 1].end, members[index].end
    return text[:start] + text[end:]


def _read_container(text: str, opening: int) -> Container:
    members: list[Member] = []
    start = _skip(text, opening + 1)
    while text[start] not in "]}":
        key: str | int = len(members)
        value = start
        if text[opening] == "{":
            key, key_end = _DECODER.raw_decode(text, start)
            value = _skip(text, key_end)
        _, end = _DECODER.raw_decode(text, value)
        members.append(Member(key, start, value, end))
        start = _skip(text, end)
    return Container(opening, members, start)


def _skip(text: str, position: int) -> int:
    return position + len(_match(_FILLER, text, position))


def _match(pattern: re.Pattern[str], text: str, position: int) -> str:
    found = pattern.match(text, position)
    return found[0] if found else ""
