"""Where file contents and images sit in a payload, and how they become their size."""

from typing import Any

import msgspec

#: Tools whose results, but for a few known fields, are the contents of files.
_FILE_TOOLS = ("Read", "Write", "Edit", "MultiEdit", "NotebookEdit", "NotebookRead", "Grep")
_ABOUT_THE_FILE = frozenset(
    """type filePath file_path notebook_path filenames mode message error cell_id cell_type
    edit_mode language dimensions""".split()  # noqa: SIM905
)
_BODY_INPUTS = frozenset(
    ("old_string", "new_string", "new_source", "edits", "file_text", "old_str", "new_str", "patch")
)
_PATH_KEYS = frozenset(("file_path", "path", "filePath", "filename", "relative_path"))
_EDIT_ERROR_QUOTE = "\nString: "  # a failed Edit repeats the text that it looked for

#: JSON with an image or other binary content holds one of these.
BINARY_HINTS = (b"base64", b'"image"', b'"audio"', b'"blob"')


def size_of(value: Any) -> Any:
    """The note that stands in for `value`. Numbers, flags and empty values stay as they are."""
    if type(value) is str and value:
        if len(value) < 40 and value.endswith(" bytes omitted]"):
            return value
        size = len(value) if value.isascii() else len(value.encode(errors="replace"))
    elif type(value) in (dict, list) and value:
        try:
            size = len(msgspec.json.encode(value))
        except (UnicodeError, RecursionError):
            return "[omitted]"
    else:
        return value
    return f"[{size} bytes omitted]"


def input_without_bodies(tool_input: dict[str, Any]) -> dict[str, Any]:
    """A tool's arguments without the text that it writes. The argument is not changed."""
    changes = {}
    for key, value in tool_input.items():
        if key in _BODY_INPUTS or _is_body(key, tool_input):
            changes[key] = size_of(value)
        elif type(value) is list and value and type(value[0]) is dict:  # several files at once
            changes[key] = [_file_without_body(item) for item in value]
    return tool_input | changes if changes else tool_input


def _file_without_body(file: Any) -> Any:
    if type(file) is not dict:
        return file
    return {key: size_of(value) if _is_body(key, file) else value for key, value in file.items()}


def _is_body(key: str, parent: dict[str, Any]) -> bool:
    return key in ("content", "contents") and not _PATH_KEYS.isdisjoint(parent)


def omit_bodies(call: dict[str, Any]) -> None:
    """Change one tool call in place: a tool event's data, or an item of a batch."""
    if type(tool_input := call.get("tool_input")) is dict:
        call["tool_input"] = input_without_bodies(tool_input)
    if call.get("tool_name") not in _FILE_TOOLS:
        return
    if "tool_response" in call:
        call["tool_response"] = _result_without_bodies(call["tool_response"])
    if type(error := call.get("error")) is str and _EDIT_ERROR_QUOTE in error:
        cause, quote, body = error.partition(_EDIT_ERROR_QUOTE)
        call["error"] = cause + quote + size_of(body)


def _result_without_bodies(result: Any, nested: bool = False) -> Any:
    if type(result) is not dict:
        return size_of(result)
    for key, value in result.items():
        if key == "file" and not nested:
            result[key] = _result_without_bodies(value, nested=True)
        elif key not in _ABOUT_THE_FILE:
            result[key] = size_of(value)
    return result


def is_binary(key: str, value: Any, parent: dict[str, Any]) -> bool:
    """Whether `parent[key]` is an encoded image, sound or document, from any tool."""
    return type(value) is str and (
        key in ("base64", "blob")
        or (key == "data" and parent.get("type") in ("image", "audio", "base64"))
        or (value.startswith("data:") and ";base64," in value[:100])
    )
