"""Compiling rules for the gate, which runs this module when it finds the config changed."""

import marshal
import os
import sys
import tomllib
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from eventbus.errors import UserError
from eventbus.files import write_atomically
from eventbus.gate.hooks import unregistered
from eventbus.home import Home
from eventbus.hook.gate_rulebook import cache_path, current_stamp
from eventbus.settings.loading import parse_settings, read_config
from eventbus.settings.patterns import required_words
from eventbus.settings.rules import Rule

# Refusals come first: they win, and then nothing else needs doing.
_ORDER = ("deny", "check", "ask", "allow", "backup", "context")


class _Saved(BaseModel):
    v: Literal[1] = 1
    rules: list[Rule]


def rules_in_force(home: Home) -> tuple[list[Rule], str | None]:
    """The config's rules, or else the last good ones and a sentence on what is wrong."""
    text = ""
    try:
        text = read_config(home.config)
        if not text.strip() and _last_good_rules(home):  # it is being saved, or the disk is full
            raise UserError(
                f"{home.config} is empty or gone. To drop the rules, save it with just a comment."
            )
        rules = parse_settings(text, home.config).rules
    except UserError as error:
        fault = str(error)
    else:
        keep_as_last_good(home, rules)
        return rules, None
    if rules := _last_good_rules(home):
        return rules, f"The config is broken, so the last good rules stay in force. {fault}"
    with suppress(ValueError, RecursionError):
        rules = _Saved.model_validate(tomllib.loads(text)).rules
        return rules, f"The config is broken, though its rules are in force. {fault}"
    return [], f"The config is broken, and no rules are in force. {fault}"


def keep_as_last_good(home: Home, rules: list[Rule]) -> None:
    path = _last_good(home)
    with suppress(OSError):
        if rules or path.exists():
            saved = _Saved(v=1, rules=rules).model_dump_json(exclude_unset=True)
            write_atomically(path, saved.encode())


def refresh(home: Home) -> bytes:
    """Compile the rules in force, and store them if the disk allows."""
    stamp = current_stamp(str(home.config))  # first, so that an edit meanwhile is not missed
    rules, fault = rules_in_force(home)
    compiled = compile_rules(rules, stamp, [fault] if fault else unregistered(home, rules))
    with suppress(OSError):
        write_atomically(Path(cache_path(str(home.root))), compiled)
    return compiled


def compile_rules(rules: Sequence[Rule], stamp: Any = None, warnings: Sequence[str] = ()) -> bytes:
    records = sorted(
        map(_record, rules, range(len(rules))), key=lambda r: _ORDER.index(r["action"])
    )
    choices = [_index_choices(record) for record in records]
    uses = Counter(entry for options in choices for option in options for entry in option)

    index: dict[str, dict[str, list[tuple[str, int]]]] = defaultdict(lambda: defaultdict(list))
    body = bytearray()
    for record, options in zip(records, choices, strict=True):
        # File the rule under its rarest and longest words, which the fewest calls will hold.
        rarest = min(
            options,
            key=lambda option: sum(uses[key, word] / len(word) ** 2 for key, word in option),
            default=[("events", "")],
        )
        for event in record["events"]:
            for key, word in rarest:
                index[event][key].append((word, len(body)))
        body += marshal.dumps(marshal.dumps(record))
    columns = {
        event: [(key, *zip(*entries, strict=True)) for key, entries in by_key.items()]
        for event, by_key in index.items()
    }
    return marshal.dumps(marshal.dumps((stamp, list(warnings), columns))) + body


def _record(rule: Rule, index: int) -> dict[str, Any]:
    return {
        "action": rule.action,
        "name": rule.label(index),
        "id": sha256(rule.model_dump_json().encode()).hexdigest()[:16],
        # The dialog that an `ask` opens must not be answered by an `allow`.
        "events": rule.hook_events + ["PermissionRequest"] * (rule.action == "ask"),
        "plan": rule.plan(strict=rule.action == "allow"),
        "reason": rule.reason,
        "text": rule.text,
        "files": [os.path.expanduser(file) for file in rule.files or ()],
        "run": [os.path.expanduser(word) for word in rule.run or ()],
        "once": "source" not in rule.fields,
        "timeout": rule.timeout,
        "block": rule.blocks_on_failure,
    }


def _index_choices(record: dict[str, Any]) -> list[list[tuple[str, str]]]:
    """Lists of keys and words. A call that matches the rule holds a word of each list."""
    return [
        [(key, word) for word in sorted(words)]
        for key, programs in record["plan"][0]
        for words in required_words([regex for regex, *_ in programs])
    ]


def _last_good_rules(home: Home) -> list[Rule]:
    with suppress(OSError, ValueError):
        return _Saved.model_validate_json(_last_good(home).read_bytes()).rules
    return []


def _last_good(home: Home) -> Path:
    return home.root / "gate/last-good.json"


if __name__ == "__main__":
    sys.stdout.buffer.write(refresh(Home(Path(sys.argv[1]), Path(sys.argv[2]))))
