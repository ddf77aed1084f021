"""The edits that `install` makes to the config. Comments and layout stay."""

import tomllib
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from eventbus.errors import UserError
from eventbus.plugins import load_sink
from eventbus.settings import Settings, parse_settings
from eventbus.settings.loading import read_config

Values = Mapping[str, str | bool]
#: New values by table, such as `("sinks", "slack")`.
Edits = Mapping[tuple[str, ...], Values]
_BOM = "\ufeff"


@dataclass(frozen=True)
class ConfigFile:
    """A checked config, not saved yet."""

    #: None if there is no file.
    old_text: str | None
    text: str
    settings: Settings


def prepare_config(path: Path, edits: Edits) -> ConfigFile:
    """The user's config, or else the starter, with these edits."""
    read_config(path)  # refuses what cannot be read, but drops a BOM and CRLF, which must stay
    old_text = path.read_bytes().decode() if path.exists() else None
    starter = files("eventbus.settings") / "starter.toml"
    text = starter.read_text("utf-8") if old_text is None else old_text
    try:
        text = edit_toml(text, edits) if edits else text
    except (ValueError, RecursionError):
        parse_settings(text.removeprefix(_BOM), path)  # says best what is wrong with the file
        raise UserError(f"{path}: cannot add to this layout; make the change by hand") from None
    settings = parse_settings(text.removeprefix(_BOM), path)
    for name, sink in settings.sinks.items():
        if ("sinks", name) in edits:
            load_sink(name, sink)
    return ConfigFile(old_text, text, settings)


def edit_toml(text: str, edits: Edits) -> str:
    """Raises ValueError if the text is not TOML, or cannot take the edits."""
    edited = text.removeprefix(_BOM).replace("\r\n", "\n")
    for names, values in edits.items():
        edited = _edit_table(edited, names, values)
    bom = _BOM if text.startswith(_BOM) else ""
    return bom + (edited.replace("\n", "\r\n") if "\r\n" in text else edited)


def _edit_table(text: str, names: tuple[str, ...], values: Values) -> str:
    expected = tomllib.loads(text)
    table = _table(expected, names)
    if "type" in values and table.get("type", names[-1]) != values["type"]:
        raise UserError(f"[{'.'.join(names)}] is a sink of another type; rename it first")
    if table.get("enabled") is False:
        values = {**values, "enabled": True}
    changes = {key: value for key, value in values.items() if table.get(key) != value}
    if not changes:
        return text
    table.update(changes)
    # tomlkit can misplace a new table among dotted keys and split tables, so nothing is trusted.
    for edit in (_add_at_end, _change_in_place):
        with suppress(TOMLKitError, ValueError):
            if tomllib.loads(edited := edit(text, names, changes)) == expected:
                return edited
    raise ValueError("no edit gives the expected config")


def _add_at_end(text: str, names: tuple[str, ...], changes: Values) -> str:
    return f"{text.rstrip()}\n\n[{'.'.join(names)}]\n{tomlkit.dumps(changes)}".lstrip("\n")


def _change_in_place(text: str, names: tuple[str, ...], changes: Values) -> str:
    document = tomlkit.parse(text)
    _table(document, names).update(changes)
    return document.as_string()


def _table(parent: MutableMapping[str, Any], names: tuple[str, ...]) -> MutableMapping[str, Any]:
    for name in names:
        if name not in parent:
            parent[name] = {}
        parent = parent[name]
        if not isinstance(parent, MutableMapping):
            raise ValueError("not a table")
    return parent
