"""`eventbus sinks`."""

import inspect
import json
import os
import sys
import threading
from contextlib import redirect_stdout
from typing import Any

import click
import msgspec

from eventbus.cli.output import json_option, one_line, print_json
from eventbus.errors import UserError, describe, did_you_mean

_IMPORT_SECONDS = 15
_KINDS = {"string": "text", "boolean": "true or false", "array": "list", "object": "table"}
_COMMON_KEYS = (
    "Every sink also takes: enabled, run_on, timeout, concurrency, tool_output, and the filter"
    " (events, tools, paths, projects, fields, unless)."
)


class _Option(msgspec.Struct):
    name: str
    kind: str
    required: bool
    default: Any
    description: str


class _SinkType(msgspec.Struct):
    type: str
    package: str | None
    summary: str = ""
    events: list[str] = []
    host_only: bool = False
    options: list[_Option] = []
    error: str | None = None


@click.command()
@click.argument("types", nargs=-1, metavar="[TYPE]...")
@json_option
def sinks(types: tuple[str, ...], as_json: bool) -> None:
    """List the installed sink types and their options.

    TYPE can also be the path of a Python file that holds a sink.
    """
    from eventbus.plugins import sink_types

    installed = sink_types()
    found = []
    for name in types or sorted(installed):
        if name in installed:
            dist = installed[name].dist
            found.append(_SinkType(name, f"{dist.name} {dist.version}" if dist else None))
        elif name.partition(":")[0].endswith(".py"):
            found.append(_SinkType(os.path.abspath(os.path.expanduser(name)), None))
        else:
            raise UserError(f"No sink type '{name}' is installed{did_you_mean(name, installed)}")

    with redirect_stdout(sys.stderr):  # a module that prints as it loads must not spoil the JSON
        for sink in found:
            _inspect_in_time(sink)
    if as_json:
        print_json(found)
    else:
        click.echo("\n".join(map(_as_text, found)))
        click.echo(click.wrap_text(_COMMON_KEYS))
    if types and any(sink.error for sink in found):
        sys.exit(1)


def _inspect_in_time(sink: _SinkType) -> None:
    thread = threading.Thread(target=_inspect, args=[sink], daemon=True)
    thread.start()
    thread.join(_IMPORT_SECONDS)
    if thread.is_alive():
        sink.error = f"its import did not end within {_IMPORT_SECONDS} seconds"


def _inspect(sink: _SinkType) -> None:
    from eventbus.plugins import load_class

    try:
        cls = load_class(sink.type)
        sink.summary = inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]
        sink.events, sink.host_only = list(cls.events), cls.host_only
        if model := getattr(cls, "Options", None):
            sink.options = _options_in(model.model_json_schema())
    except BaseException as error:  # foreign code, which may even call sys.exit
        sink.error = describe(error)


def _options_in(schema: dict[str, Any]) -> list[_Option]:
    return [
        _Option(
            name,
            _kind(field, schema.get("$defs", {})),
            name in schema.get("required", ()),
            None if field.get("writeOnly") else field.get("default"),
            field.get("description", ""),
        )
        for name, field in schema["properties"].items()
    ]


def _kind(field: dict[str, Any], definitions: dict[str, Any]) -> str:
    if "$ref" in field:
        return _kind(definitions[field["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in field:
        choices = [one for one in field["anyOf"] if one.get("type") != "null"]
        return " or ".join(dict.fromkeys(_kind(one, definitions) for one in choices))
    if "enum" in field:
        return " or ".join(map(json.dumps, field["enum"]))
    if field.get("writeOnly"):
        return "secret"
    if field.get("format") in ("path", "seconds"):
        return str(field["format"])
    kind: str = field.get("type", "any")
    return _KINDS.get(kind, kind)


def _as_text(sink: _SinkType) -> str:
    page = click.HelpFormatter(max_width=100)
    origin = f" ({sink.package})" if sink.package else ""
    page.write(f"{click.style(one_line(sink.type), bold=True)}{origin}\n")
    with page.indentation():
        if sink.error:
            page.write_text(f"{click.style('broken', fg='red')}: {one_line(sink.error, 600)}")
        elif sink.summary:
            page.write_text(one_line(sink.summary))
        with page.indentation():
            if sink.options:
                page.write_dl([(option.name, _explain(option)) for option in sink.options])
    return page.getvalue()


def _explain(option: _Option) -> str:
    facts = [option.kind]
    if option.required:
        facts.append("required")
    elif option.default not in (None, [], {}):
        facts.append(f"default {json.dumps(option.default, ensure_ascii=False)}")
    return one_line(f"{option.description} [{'; '.join(facts)}]", 600)
