"""Reading shell command lines, without running or expanding anything."""

_MAX_DEPTH = 20
_KEYWORDS = ("!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done")
_GRAMMAR = (*_KEYWORDS, "case", "esac", "for", "in", "select", "function", "coproc", "time")
_SHELLS = ("sh", "bash", "dash", "zsh")
# Programs that run their arguments, each with its short options that take a value.
_WRAPPERS = {
    "sudo": "CDRTUghprtu",
    "doas": "Cu",
    "env": "Cu",
    "xargs": "EILPadns",
    "timeout": "ks",
    "nice": "n",
    "exec": "a",
    "command": "",
    "nohup": "",
    "setsid": "",
    "stdbuf": "eio",
    "time": "",
}
_LONG_OPTIONS_WITH_VALUE = ("--user", "--group", "--chdir", "--unset", "--signal", "--kill-after")
_FIND_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
# Outside quotes, these mean only themselves to bash and zsh.
_LITERAL = "_-+.,/:@%"


def simple_commands(command: str) -> list[list[str]]:
    """The unquoted words of each simple command, without its redirects. A best effort.

    It includes those in substitutions, in `sh -c`, and in a here-document that a shell reads.
    """
    return _take_apart(command, 0)[0]


def plain_commands(command: str) -> list[list[str]]:
    """The exact words that a shell would run, or nothing if the line could do any more than that.

    Commands may be joined by `;`, `&&`, `||`, `|` and line breaks.
    """
    reader = _Reader(command)
    reader.read_commands("", 0)
    odd = any(
        words[0] in _GRAMMAR or "=" in words[0] or "%" in words[0] for words in reader.commands
    )
    return reader.commands if reader.plain and not odd and "\0" not in command else []


def unwrap(words: list[str]) -> list[str]:
    """`rm x` for `sudo -u root A=1 /bin/rm x`."""
    wrapper, takes_value = None, False
    for index, word in enumerate(words):
        program = word.rpartition("/")[2]
        if takes_value or word.partition("=")[0].isidentifier() and "=" in word:  # noqa: RUF021
            takes_value = False
        elif wrapper == "command" and word in ("-v", "-V"):  # it only looks the program up
            break
        elif wrapper and word.startswith("-"):
            is_short = len(word) == 2 and word[1] in _WRAPPERS[wrapper]
            takes_value = is_short or word in _LONG_OPTIONS_WITH_VALUE
        elif wrapper == "timeout" and word.rstrip("smhd").replace(".", "").isdigit():
            continue
        elif program in _WRAPPERS:
            wrapper = program
        else:
            return [program, *words[index + 1 :]]
    return words


def readings(command: str) -> list[str]:
    """As texts: each simple command, both as written and unwrapped, and each redirect."""
    commands, redirects = _take_apart(command, 0)
    commands += [run for words in commands for run in _run_by_find(unwrap(words))]
    found = [" ".join(one) for words in commands for one in (words, unwrap(words))]
    return list(dict.fromkeys(found + redirects))


def join(words: list[str]) -> str:
    """One text, with quotes only where the ends of a word would be lost without them."""
    return " ".join(
        word
        if word.split() == [word] and "'" not in word
        else "'" + word.replace("'", "'\\''") + "'"
        for word in words
    )


def _take_apart(line: str, depth: int) -> tuple[list[list[str]], list[str]]:
    """The simple commands and the redirects, with those of the scripts that the line runs."""
    reader = _Reader(line)
    reader.read_commands("", depth)
    commands, redirects = [], reader.redirects
    for words in filter(None, map(_without_keywords, reader.commands)):
        commands.append(words)
        if depth < 3 and (script := _script_of(unwrap(words), reader.documents)):
            inner_commands, inner_redirects = _take_apart(script, depth + 1)
            commands += inner_commands
            redirects += inner_redirects
    return commands, redirects


def _without_keywords(words: list[str]) -> list[str]:
    start = 2 if words[0] == "function" else int(words[:2] == ["time", "{"])
    while start < len(words) and words[start] in _KEYWORDS:
        start += 1
    return words[start:]


def _script_of(words: list[str], documents: list[str]) -> str:
    """A shell that is given no script takes the line's here-documents, which empties the list."""
    if words[0] == "eval":
        return " ".join(words[1:])
    if words[0] not in _SHELLS:
        return ""
    for index, word in enumerate(words):
        if word.startswith("-") and not word.startswith("--") and "c" in word:
            return next((one for one in words[index:] if not one.startswith("-")), "")
    if "-s" not in words and not all(word.startswith("-") for word in words[1:]):
        return ""
    script = "\n".join(documents)
    documents.clear()
    return script


def _run_by_find(words: list[str]) -> list[list[str]]:
    runs: list[list[str]] = []
    is_inside = False
    for word in words if words[0] == "find" else ():
        if not is_inside:
            is_inside = word in _FIND_RUNS
            runs += [[]] if is_inside else []
        elif is_inside := word not in (";", "+"):
            runs[-1].append(word)
    return [run for run in runs if run]


class _Reader:
    def __init__(self, text: str) -> None:
        self.commands: list[list[str]] = []
        #: Those to and from files, written as `> log`.
        self.redirects: list[str] = []
        #: The text of each here-document and here-string.
        self.documents: list[str] = []
        #: False once anything but literal words and the operators between commands was met.
        self.plain = True
        self._text, self._at = text, 0
        self._document_ends: list[str] = []

    def read_commands(self, closer: str, depth: int) -> None:
        words: list[str] = []
        while (character := self._peek()) and not (closer and self._take(closer)):
            if self._take(" ", "\t", "\\\n"):
                continue
            if character == "#":
                self.plain = False
                self._read_until("\n")
                self._at -= 1
            elif self._text.startswith(("<", ">", "&>"), self._at):
                self._read_redirect(closer, depth)
            elif operator := self._take("&&", "||", ";", "|", "\n", "&", "(", ")"):
                self.plain &= operator not in ("&", "(", ")") and (bool(words) or operator == "\n")
                self.commands += [words] if words else []
                words = []
                if operator == "(" and depth < _MAX_DEPTH:
                    self.read_commands(")", depth + 1)
                elif operator == "\n":
                    self._read_documents()
            else:
                word = self._read_word(closer, depth)
                if not (word.isdigit() and self._peek() in ("<", ">")):  # as in 2>log
                    words.append(word)
        self.commands += [words] if words else []

    def _read_redirect(self, closer: str, depth: int) -> None:
        self.plain = False
        operator = self._take("<<<", "<<-", "<<", "&>>", "&>", ">>", ">&", "<&", ">|", "<", ">")
        while self._take(" ", "\t"):
            pass
        target = self._read_word(closer, depth)
        if operator == "<<<":
            self.documents.append(target)
        elif operator in ("<<", "<<-"):
            is_shift = target.isdigit() or self._text.startswith("))", self._at)  # $((1 << n))
            self._document_ends += [target] if target and not is_shift else []
        elif target not in ("", "/dev/null") and not (operator[-1] == "&" and len(target) == 1):
            self.redirects.append(f"{operator} {target}")

    def _read_documents(self) -> None:
        for end in self._document_ends:
            lines = []
            while self._peek() and (line := self._read_until("\n")).strip() != end:
                lines.append(line)
            self.documents.append("\n".join(lines))
        self._document_ends.clear()

    def _read_word(self, closer: str, depth: int) -> str:
        parts: list[str] = []
        quoted = False
        while character := self._peek():
            if not quoted and (character in " \t\n;&|<>()" or character == closer):
                break
            self._at += 1
            if character == '"':
                quoted = not quoted
            elif character == "'" and not quoted:
                parts.append(self._read_until("'"))
            elif character == "\\":
                escaped = self._peek()
                self._at += 1
                self.plain &= escaped not in ("", "\n")
                kept = "\\" if quoted and escaped not in '"\\$`\n' else ""
                parts.append("" if escaped == "\n" else kept + escaped)
            elif character in "$`":
                self.plain = False
                parts.append(self._read_expansion(character, quoted, depth))
            else:
                if not (quoted or character.isalnum() or character in _LITERAL):
                    # As in --sort=name and HEAD~1, where no shell expands them.
                    self.plain &= character in "=~" and "".join(parts[-1:]).isalnum()
                parts.append(character)
        self.plain &= not quoted
        return "".join(parts)

    def _read_expansion(self, opener: str, quoted: bool, depth: int) -> str:
        """Collect a substitution's commands. It stays in its word as `$(…)`."""
        if depth < _MAX_DEPTH and (opener == "`" or self._take("(")):
            self.read_commands("`" if opener == "`" else ")", depth + 1)
            return "$(…)"
        if opener == "$" and not quoted and self._take("'"):
            parts = [self._read_until("'")]
            while (len(parts[-1]) - len(parts[-1].rstrip("\\"))) % 2:  # the quote was escaped
                parts[-1] = parts[-1][:-1]
                parts.append(self._read_until("'"))
            return "'".join(parts)
        return opener

    def _read_until(self, end: str) -> str:
        start, found = self._at, self._text.find(end, self._at)
        if found < 0:
            self.plain, found = False, len(self._text)
        self._at = found + 1
        return self._text[start:found]

    def _peek(self) -> str:
        return self._text[self._at : self._at + 1]

    def _take(self, *options: str) -> str:
        for option in options:
            if self._text.startswith(option, self._at):
                self._at += len(option)
                return option
        return ""
