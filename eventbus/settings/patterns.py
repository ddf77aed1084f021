"""Globs as regular expressions, and regular expressions as data that a hook can load."""

import fnmatch
import os
import re
import sys
from functools import lru_cache
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

_WILDCARD = re.compile(r"[*?\[]")
_TOKEN = re.compile(r"/\*\*(?=/|\Z)|\*+|\[!?[^/\]]+\]|.", re.DOTALL)
_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MOST_CHOICES = 256
_BENEATH = "(?:/.*)?"
# The usual file system of macOS takes `.ENV` for `.env`.
_PATH_FLAGS = "(?si)" if sys.platform == "darwin" else "(?s)"


@lru_cache(maxsize=4096)
def program(regex: str) -> tuple[Any, ...]:
    """What `re.compile` would pass to `_sre.compile`. It holds for this interpreter only."""
    tree = _parser.parse(regex)
    code = [int(word) for word in _compiler._code(tree, 0)]
    groups = tree.state.groups
    return regex, int(tree.state.flags), code, groups - 1, {}, (None,) * groups


def required_words(regexes: list[str]) -> list[set[str]]:
    """Sets of lower-case words. Text that one of the patterns is found in holds a word of each."""
    return _required_by_any([_parser.parse(regex) for regex in regexes])


def _required_by_any(trees: list[Any]) -> list[set[str]]:
    each = [_required(tree) for tree in trees]
    if len(each) == 1:
        return each[0]
    if not all(each):
        return []
    longest = (max(sets, key=lambda words: min(map(len, words))) for sets in each)
    return [set().union(*longest)]


def _required(tree: Any) -> list[set[str]]:
    found: list[set[str]] = []
    run = ""
    for operation, argument in [*tree, (None, tree)]:  # one more round ends the last run
        if operation is _parser.LITERAL and argument < 128:
            run += chr(argument).lower()
            continue
        if run:
            found.append({run})
        run = ""
        if operation is _parser.SUBPATTERN or (operation is _parser.MAX_REPEAT and argument[0]):
            found += _required(argument[-1])
        elif operation is _parser.BRANCH:
            found += _required_by_any(argument[1])
    return found


def name_regex(glob: str) -> str:
    return rf"(?i)\A{fnmatch.translate(glob)}"


def path_regexes(glob: str, *, project: bool = False, confined: bool = False) -> list[str]:
    """The matcher offers each path from the root and, starting with `./`, from the project.

    A glob that holds at any depth does so outside the project too, unless it is `confined`.
    """
    return [regex for one in _choices(glob) for regex in _regexes_of(one, project, confined)]


def _choices(glob: str) -> list[str]:
    """`a.js` and `a.ts` for `a.{js,ts}`."""
    globs = [glob]
    while choice := next(filter(None, map(_CHOICE.search, globs)), None):
        before, after = choice.string[: choice.start()], choice.string[choice.end() :]
        globs.remove(choice.string)
        globs += [before + one + after for one in choice[1].split(",")]
        if len(globs) > _MOST_CHOICES:
            raise ValueError(f"'{glob}' has more than {_MOST_CHOICES} choices")
    return [one for one in globs if one]


def _regexes_of(glob: str, project: bool, confined: bool) -> list[str]:
    glob = os.path.expanduser(glob)
    if glob.startswith("~"):
        raise ValueError(f"'{glob}' starts with the home folder of an unknown user")
    if ".." in glob.split("/") and not glob.startswith("/"):
        raise ValueError(f"'{glob}' leaves the project: start it with / or ~")
    is_folder = glob.endswith("/") or not _WILDCARD.search(os.path.basename(glob))
    anywhere = glob.startswith("**/") or ("/" not in glob.rstrip("/") and glob.rstrip("/") != ".")
    glob = os.path.normpath(glob)
    if glob.startswith("/"):
        fixed = os.path.dirname(glob[: wild.start()]) if (wild := _WILDCARD.search(glob)) else glob
        rest = _translate(glob.removeprefix(fixed.rstrip("/")).rstrip("/"))
        starts = dict.fromkeys((fixed, os.path.realpath(fixed)))
        bodies = [re.escape(start.rstrip("/")) + rest for start in starts]
    elif project or anywhere:
        bodies = [_translate(("./**/" if confined else "/**/") + glob.removeprefix("**/"))]
        is_folder &= not project  # the project `shop` is not every project under /home/shop
    else:
        bodies = [_translate("." if glob == "." else f"./{glob}")]
    return [rf"{_PATH_FLAGS}\A{body}{_BENEATH if is_folder else ''}\Z" for body in bodies]


def _translate(glob: str) -> str:
    parts = []
    for token in _TOKEN.findall(glob):
        if token == "/**":
            parts.append(_BENEATH)
        elif token[0] == "*":
            parts.append("[^/]*")
        elif token == "?":
            parts.append("[^/]")
        elif len(token) == 1:
            parts.append(re.escape(token))
        else:  # a class, or a folder that really is called [id]
            one_of = fnmatch.translate(token)[:-2]
            parts.append(f"(?:(?!/){one_of}|{re.escape(token)})")
    return "".join(parts)
