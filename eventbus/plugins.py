"""From a sink's config table to its class and options. Only configured sinks are imported."""

import functools
import importlib
import json
import os
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import BaseModel, SecretStr, ValidationError

from eventbus.errors import UserError, describe, did_you_mean
from eventbus.options import Table
from eventbus.settings.mistakes import mistakes_in
from eventbus.settings.model import SinkSettings
from eventbus.sink import Sink


@dataclass(frozen=True)
class LoadedSink:
    name: str
    settings: SinkSettings
    cls: type[Sink]
    options: BaseModel


def sink_types() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group="eventbus.sinks")}


def load_sink(name: str, settings: SinkSettings) -> LoadedSink:
    try:
        cls = load_class(settings.type)
    except UserError as error:
        raise UserError(f"sinks.{name}.type: {error}") from None
    if cls.host_only and settings.run_on == "workers":
        raise UserError(f"sinks.{name}.run_on: this sink needs the session's files on the host")
    return LoadedSink(name, settings, cls, validate_options(name, settings, cls))


def load_class(sink_type: str) -> type[Sink]:
    """A type is the name of an entry point, `module:Class`, or `path/file.py[:Class]`."""
    try:
        found = _import(sink_type)
    except UserError:
        raise
    except (Exception, SystemExit) as error:
        raise UserError(f"'{sink_type}' cannot be imported: {describe(error)}") from error
    if not _is_sink(found):
        raise UserError(f"'{sink_type}' is not a subclass of eventbus.Sink")
    cls: type[Sink] = found
    if cls.send is Sink.send and cls.send_batch is Sink.send_batch:
        raise UserError(f"{cls.__name__} needs a send method")
    return cls


def secrets_of(value: object) -> Iterator[str]:
    """The text of every `Secret` in a model."""
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, BaseModel | dict):
        yield from secrets_of(list(dict(value).values()))
    elif isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from secrets_of(item)


def _import(sink_type: str) -> Any:
    source, _, class_name = sink_type.partition(":")
    if source.endswith(".py"):
        path = Path(source).expanduser()
        if not path.is_absolute():
            raise UserError("the path must start with / or ~")
        return _import_file(path, class_name, path.stat().st_mtime_ns)
    if class_name:
        return pkgutil.resolve_name(sink_type)
    return _import_installed(sink_type)


@functools.cache
def _import_installed(name: str) -> Any:
    importlib.invalidate_caches()  # it may have been installed since this process started
    installed = sink_types()
    if point := installed.get(name) or installed.get(name.lower()):
        return point.load()
    raise UserError(
        f"no sink type '{name}' is installed{did_you_mean(name, installed)}."
        " `eventbus sinks` lists the types."
    )


@functools.cache
def _import_file(path: Path, class_name: str, modified: int) -> Any:
    """`modified` is in the cache's key, so an edited file is read again."""
    module = ModuleType(f"eventbus_file_{path.stem}_{modified}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses and pydantic look their module up
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    if class_name:
        return getattr(module, class_name)
    own = [c for c in vars(module).values() if _is_sink(c) and c.__module__ == module.__name__]
    if len(own) != 1:
        raise UserError(f"{path} defines {len(own)} sinks. Name one, as in '{path}:MySink'.")
    return own[0]


def _is_sink(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Sink)


def validate_options(name: str, settings: SinkSettings, cls: type[Sink]) -> BaseModel:
    model: type[BaseModel] = getattr(cls, "Options", Table)
    own_keys = settings.model_extra or {}
    given = {key: _from_env(name, key, value) for key, value in own_keys.items()}
    try:
        # A plain pydantic model would ignore a misspelt key.
        return model.model_validate(given, extra=model.model_config.get("extra", "forbid"))
    except ValidationError as error:
        raise mistakes_in(
            error, model, table=("sinks", name), other_keys=list(SinkSettings.model_fields)
        ) from None


def _from_env(name: str, key: str, value: Any) -> Any:
    """A variable gives a list or a table as JSON."""
    variable = os.environ.get(f"EVENTBUS_SINKS__{name}__{key}".upper(), "")
    if variable.startswith(("[", "{")):
        with suppress(ValueError):
            return json.loads(variable)
    return value
