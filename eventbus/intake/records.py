"""Cutting a stream into payloads: JSON Lines, pretty-printed objects, or arrays of them."""

import codecs
import re
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from eventbus.hook.shim import MAX_PAYLOAD
from eventbus.intake.parse import STRING

_STRING_OR_BRACE = re.compile(STRING + rb"|[{}]")
_BETWEEN_OBJECTS = re.compile(rb"(?:[\s,\[\]]|\xef\xbb\xbf)*+")
_NAMES_ITS_EVENT = re.compile(rb'\s*\{.*?"(?:hook_event_name|event)"\s*:')
_check_json = msgspec.json.Decoder(msgspec.Raw).decode


class Record(Struct):
    """What should be one payload. `text` is None if it is larger than a payload may be."""

    line: int
    text: bytes | None


class Splitter:
    """A broken record ends where the next one begins, so it costs no other."""

    def __init__(self) -> None:
        self._line = 0
        self._unfinished_line = bytearray()
        self._record = bytearray()
        self._record_line = self._depth = 0

    def feed(self, chunk: bytes) -> list[Record]:
        """The records that this chunk completes. An empty chunk ends the stream."""
        *lines, rest = (chunk or b"\n").split(b"\n")
        if lines:
            lines[0] = bytes(self._unfinished_line) + lines[0]
            self._unfinished_line.clear()
        if len(self._unfinished_line) <= MAX_PAYLOAD:
            self._unfinished_line += rest
        records = [record for line in lines for record in self._take_line(line)]
        return [*records, self._finish()] if self._depth and not chunk else records

    def _take_line(self, line: bytes) -> Iterator[Record]:
        self._line += 1
        if self._depth and (len(line) > MAX_PAYLOAD or self._begins_anew(line)):
            yield self._finish()
        if len(line) > MAX_PAYLOAD:
            yield Record(self._line, None)
        elif not self._depth and line.startswith(b"{") and _is_json(line):
            yield Record(self._line, line)
        else:
            yield from self._scan(line + b"\n")

    def _begins_anew(self, line: bytes) -> bool:
        """Whether the line opens an object that cannot be part of the unfinished one."""
        if not line.lstrip().startswith(b"{"):
            return False
        a_value_may_follow = self._record[-200:].rstrip().endswith((b":", b"[", b","))
        return not a_value_may_follow or (line[:1] == b"{" and bool(_NAMES_ITS_EVENT.match(line)))

    def _scan(self, line: bytes) -> Iterator[Record]:
        start = 0
        while True:
            if not self._depth:
                gap = _BETWEEN_OBJECTS.match(line, start)
                if gap is None or gap.end() == len(line):
                    return
                if line[gap.end()] != ord("{"):
                    yield Record(self._line, line[start:])
                    return
                start, self._record_line = gap.end(), self._line
            end = self._end_of_object(line, start)
            if len(self._record) <= MAX_PAYLOAD:
                self._record += line[start:end]
            if self._depth:
                return
            yield self._finish()
            start = end

    def _end_of_object(self, line: bytes, start: int) -> int:
        for token in _STRING_OR_BRACE.finditer(line, start):
            self._depth += (token[0] == b"{") - (token[0] == b"}")
            if not self._depth:
                return token.end()
        return len(line)

    def _finish(self) -> Record:
        text = bytes(self._record) if len(self._record) <= MAX_PAYLOAD else None
        self._record.clear()
        self._depth = 0
        return Record(self._record_line, text)


def is_utf16(start: bytes) -> bool:
    return start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def _is_json(line: bytes) -> bool:
    try:
        _check_json(line)
    except (ValueError, RecursionError):
        return False
    return True
