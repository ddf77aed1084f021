"""Bytes to JSON values that any sink can take. What had to be changed is named in the result."""

import json
import math
import re
from itertools import islice
from typing import Any

import msgspec

from eventbus.intake.envelope import Unreadable
from eventbus.privacy.scrub import MAX_DEPTH, TRUNCATED
from eventbus.words import size

#: The key in an event's `data` that lists what had to be changed.
REPAIRED = "_repaired"
#: A field with more commas and brackets than this would take gigabytes as Python objects.
_CROWD = 1_000_000

#: The closing quote is optional, so that an unfinished string is scanned only once.
STRING = rb'"(?:[^"\\]++|\\.)*+"?'
_STRING = re.compile(STRING)
_STRING_OR_BRACKET = re.compile(STRING + rb"|[\[\]{}]")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_TOO_DEEP = "[… deeper levels cut]"

_decode = msgspec.json.Decoder().decode
_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def parse(payload: bytes) -> dict[str, Any]:
    """The payload's object. Raises `Unreadable`."""
    repairs: set[str] = set()
    if len(payload) > _CROWD and _is_crowded(payload):
        payload = _without_crowded_fields(payload)
    try:
        fields = _decode(payload)
        if b"\\u0000" in payload:
            fields = _tidy(fields, 1, repairs)
    except (ValueError, RecursionError):
        fields = _tidy(_decode_leniently(payload, repairs), 1, repairs)
    if not isinstance(fields, dict):
        raise Unreadable("not a JSON object")
    for repair in sorted(repairs):
        mark(fields, repair)
    return fields


def mark(fields: dict[str, Any], repair: str) -> None:
    earlier = fields.get(REPAIRED)
    fields[REPAIRED] = [*earlier, repair] if type(earlier) is list else [repair]


def _is_crowded(text: bytes) -> bool:
    def marks(part: bytes) -> int:
        return part.count(b",") + part.count(b"[") + part.count(b"{")

    if marks(text) <= _CROWD:
        return False
    outside_strings, strings = _STRING.subn(b"", text, count=_CROWD)
    return strings == _CROWD or marks(outside_strings) > _CROWD


def _without_crowded_fields(payload: bytes) -> bytes:
    try:
        fields = _decode_fields(payload)
    except (ValueError, RecursionError):
        raise Unreadable(f"malformed, with more than {_CROWD:,} values") from None
    kept = {
        key: f"[… {size(len(raw))} cut]" if _is_crowded(bytes(raw)) else raw
        for key, raw in islice(fields.items(), 1000)
    }
    return msgspec.json.encode({TRUNCATED: True, **kept})


def _decode_leniently(payload: bytes, repairs: set[str]) -> Any:
    def number(literal: str) -> float | int | str:
        if len(literal) < 300 and math.isfinite(float(literal)):
            return int(literal) if literal.lstrip("-").isdigit() else float(literal)
        repairs.add("number")
        return literal

    def load(source: bytes) -> Any:
        text = source.decode("utf-8-sig", "replace")
        if text.count("\ufffd") > source.count("\ufffd".encode()):
            repairs.add("text")
        return json.loads(
            text, strict=False, parse_int=number, parse_float=number, parse_constant=number
        )

    try:
        try:
            return load(payload)
        except RecursionError:
            repairs.add("depth")
            return load(_flatten(payload))
    except json.JSONDecodeError as error:
        fault = error.msg.removesuffix(" at").lower()
        raise Unreadable(f"not JSON: {fault} at character {error.pos + 1}") from None


def _flatten(payload: bytes) -> bytes:
    """Cut out what is nested too deeply for a recursive parser."""
    kept = []
    depth = start = 0
    for token in _STRING_OR_BRACKET.finditer(payload):
        if token[0] in b"[{":
            depth += 1
            if depth == MAX_DEPTH + 1:
                kept += [payload[start : token.start()], f'"{_TOO_DEEP}"'.encode()]
        elif token[0] in b"]}":
            depth -= 1
            if depth == MAX_DEPTH:
                start = token.end()
    return b"".join(kept) + (payload[start:] if depth <= MAX_DEPTH else b"")


def _tidy(value: Any, depth: int, repairs: set[str]) -> Any:
    """Replace what is not text: NUL ends a C string, and a lone surrogate cannot be encoded."""
    if type(value) is str:
        value, replaced = _NOT_TEXT.subn("\ufffd", value)
        if replaced:
            repairs.add("text")
    elif type(value) in (dict, list) and depth > MAX_DEPTH:
        repairs.add("depth")
        return _TOO_DEEP
    elif type(value) is list:
        return [_tidy(item, depth + 1, repairs) for item in value]
    elif type(value) is dict:
        return {_tidy(k, 0, repairs): _tidy(v, depth + 1, repairs) for k, v in value.items()}
    return value
