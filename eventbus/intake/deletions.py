"""The files that a tool call visibly deleted. What a script deletes on its own is not seen."""

import posixpath
import re
from itertools import takewhile

from eventbus.event import Event
from eventbus.hook.shell import simple_commands, unwrap
from eventbus.intake.fold.work import has_failed

MAX_PATHS = 100

_REMOVERS = ("rm", "rmdir", "unlink", "trash", "trash-put", "rimraf")
_MAY_DELETE = re.compile(r"\b(?:rm|rmdir|unlink|trash|rimraf|delete|clean)\b").search
_DELETING_TOOL = re.compile(r"(?i)(?:^|__)(?:delete|remove)_?(?:files?|directory|folder)$").search
_GIT_OPTIONS_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree")


def deleted_paths(event: Event) -> list[str]:
    """For a PostToolUse: the paths as the call wrote them, with wildcards unexpanded."""
    tool = event.data.get("tool_name")
    paths: list[str] = []
    if tool == "Bash":
        command = event.text("tool_input", "command") or ""
        if _MAY_DELETE(command):
            folder = ""
            for words in map(unwrap, simple_commands(command)):
                if words[:1] == ["cd"]:
                    folder = posixpath.join(folder, words[-1] if words[1:] else "~")[:4096]
                paths += [_within(folder, path) for path in _targets(words) if path]
    elif type(tool) is str and len(tool) > 9 and _DELETING_TOOL(tool):
        path = event.path or event.text("tool_input", "path")
        paths = [path] if path else []
    return list(dict.fromkeys(paths))[:MAX_PATHS] if paths and not has_failed(event) else []


def _within(folder: str, path: str) -> str:
    return path if path.startswith(("~", "$")) else posixpath.join(folder, path)


def _targets(words: list[str]) -> list[str]:
    program, arguments = posixpath.basename(words[0]) if words else "", words[1:]
    if program in _REMOVERS:
        options, operands = _split(arguments)
        return [] if {"--help", "--version"} & options else operands
    if program == "gio" and arguments[:1] in (["trash"], ["remove"]):
        return _split(arguments[1:])[1]
    if program == "find" and "-delete" in arguments:
        return [f"{root.rstrip('/')}/…" for root in _roots(arguments) or ["."]]
    return _git_targets(arguments) if program == "git" else []


def _roots(arguments: list[str]) -> list[str]:
    return list(takewhile(lambda word: not word.startswith(("-", "(", "!")), arguments))


def _git_targets(arguments: list[str]) -> list[str]:
    folder = ""
    words = iter(arguments)
    for word in words:
        if word in _GIT_OPTIONS_WITH_VALUE:
            value = next(words, "")
            folder = posixpath.join(folder, value) if word == "-C" else folder
        elif not word.startswith("-"):
            options, operands = _split(list(words), with_value=("-e", "--exclude"))
            if word not in ("rm", "clean") or {"--cached", "--dry-run", "-n", "--help"} & options:
                return []
            if word == "clean":
                operands = [f"{root.rstrip('/')}/…" for root in operands or ["."]]
            return [_within(folder, path) for path in operands]
    return []


def _split(arguments: list[str], with_value: tuple[str, ...] = ()) -> tuple[set[str], list[str]]:
    """Options, with `-rf` as `-r` and `-f`, and operands."""
    options: set[str] = set()
    operands: list[str] = []
    words = iter(arguments)
    for word in words:
        if word == "--":
            operands += words
        elif word in with_value:
            next(words, None)
        elif word.startswith("--"):
            options.add(word)
        elif word.startswith("-"):
            options.update(f"-{letter}" for letter in word[1:])
        else:
            operands.append(word)
    return options, operands
