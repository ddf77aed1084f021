"""A settings file of the client. It is the user's, so only our own entries ever change."""

import json
import os
import re
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from eventbus.errors import UserError
from eventbus.files import write_atomically
from eventbus.registration import jsontext
from eventbus.registration.command import Hook
from eventbus.words import size

MAX_BYTES = 5_000_000
_BOM = "\ufeff"
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


def user_settings() -> Path:
    folder = os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"
    return Path(os.path.abspath(os.path.expanduser(folder)), "settings.json")


def project_settings() -> Path:
    """The project's file that is not shared: our hooks hold paths of this machine."""
    return Path.cwd() / ".claude/settings.local.json"


class SettingsFile:
    """Valid settings, as text. `text` is None if there is no file."""

    def __init__(self, path: Path, text: str | None) -> None:
        self.path, self.text = path, text
        self._bom = _BOM if text and text.startswith(_BOM) else ""
        body = (text or "").removeprefix(_BOM)
        self._json = body if body.strip(" \t\r\n") else "{}\n"
        self.values = self._parse()

    @classmethod
    def read(cls, path: Path) -> "SettingsFile":
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):
                raise UserError(f"{path} is not a file")
            if status.st_size > MAX_BYTES:
                raise UserError(f"{path} is larger than {size(MAX_BYTES)}")
            return cls(path, path.read_bytes().decode())
        except FileNotFoundError:
            return cls(path, None)
        except OSError as error:
            raise UserError(f"cannot read {path}: {error.strerror}") from None
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise UserError(f"{path}, line {line}: not UTF-8 text") from None

    @property
    def hooks(self) -> list[Hook]:
        return [hook for hook, _ in _our_hooks(self.values)]

    def with_hooks(self, wanted: Sequence[Hook]) -> "SettingsFile":
        """These settings with `wanted` as our only hooks. Those already there stay in place."""
        missing, surplus = list(wanted), []
        for hook, address in _our_hooks(self.values):
            if hook in missing:
                missing.remove(hook)
            else:
                surplus.append(address)
        if not missing and not surplus:
            return self
        text = self._json
        for hook in missing:
            text = _add(text, hook)
        for address in reversed(surplus):
            text = _remove(text, address)
        return SettingsFile(self.path, self._bom + text)

    def write(self) -> None:
        """Through a symlink, and with the mode and the owner that the file has."""
        target = self.path.resolve()
        try:
            if self.text is None:
                target.unlink(missing_ok=True)
            elif target.exists():
                old = target.stat()
                write_atomically(target, self.text.encode(), stat.S_IMODE(old.st_mode))
                if os.geteuid() == 0:
                    os.chown(target, old.st_uid, old.st_gid)
            else:
                write_atomically(target, self.text.encode())
        except OSError as error:
            raise UserError(f"cannot write {target}: {error.strerror}") from None

    def _parse(self) -> dict[str, Any]:
        try:
            values = json.loads(self._json, parse_constant=self._refuse_constant)
        except json.JSONDecodeError as error:
            self._refuse(error.pos, _cause(error))
        except (RecursionError, ValueError):
            raise UserError(f"{self.path}: a value is too long or nested too deeply") from None
        if not isinstance(values, dict):
            self._refuse(0, "expected an object")
        for member in self._members():
            if member.key == "hooks" and not isinstance(values["hooks"], dict):
                self._refuse(member.value, '"hooks" must be an object')
        for member in self._members("hooks") if "hooks" in values else ():
            if not isinstance(values["hooks"][member.key], list):
                self._refuse(member.value, f"{json.dumps(member.key)} must be a list")
        return values

    def _members(self, *address: str) -> list[jsontext.Member]:
        """Of a repeated key the client reads the last, so removing it would revive the first."""
        members, seen = jsontext.container(self._json, address).members, set()
        for member in members:
            if member.key in seen and (address or member.key == "hooks"):
                self._refuse(member.start, f"{json.dumps(member.key)} appears twice")
            seen.add(member.key)
        return members

    def _refuse_constant(self, name: str) -> NoReturn:
        without_strings = _STRING.sub(lambda string: " " * len(string[0]), self._json)
        self._refuse(without_strings.find(name), f"{name} is not allowed in JSON")

    def _refuse(self, position: int, cause: str) -> NoReturn:
        line = self._json.count("\n", 0, position) + 1
        raise UserError(f"{self.path}, line {line}: {cause}") from None


def _cause(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if after.startswith(("//", "/*", "#")):
        return "comments are not allowed in JSON"
    if before.endswith(",") and after.startswith(("}", "]")):
        return f"a trailing comma before {after[0]} is not allowed in JSON"
    return f"invalid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"


def _our_hooks(values: dict[str, Any]) -> Iterator[tuple[Hook, jsontext.Address]]:
    for event, groups in values.get("hooks", {}).items():
        for group_index, group in enumerate(groups):
            handlers = group.get("hooks") if isinstance(group, dict) else None
            for index, handler in enumerate(handlers if isinstance(handlers, list) else ()):
                if hook := Hook.recognise(event, group.get("matcher"), handler):
                    yield hook, ("hooks", event, group_index, "hooks", index)


def _add(text: str, hook: Hook) -> str:
    events, group = json.loads(text).get("hooks"), hook.as_group()
    if events is None:
        return jsontext.append(text, (), {hook.event: [group]}, "hooks")
    if hook.event not in events:
        return jsontext.append(text, ("hooks",), [group], hook.event)
    return jsontext.append(text, ("hooks", hook.event), group)


def _remove(text: str, handler: jsontext.Address) -> str:
    """Remove a handler, or the group, event or "hooks" key that holds nothing else."""
    for address in (handler, handler[:3], handler[:2]):
        if len(jsontext.container(text, address[:-1]).members) > 1:
            return jsontext.remove(text, address)
    return jsontext.remove(text, ("hooks",))
