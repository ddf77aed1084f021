"""Validation errors that name the place, the key and the likely meant one, but no value."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from eventbus.errors import UserError, did_you_mean
from eventbus.privacy.redact import Redactor

MOST_SHOWN = 5
Location = Sequence[str | int]


def mistakes_in(
    error: ValidationError,
    model: type[BaseModel],
    *,
    source: object = None,
    table: Location = (),
    other_keys: Sequence[str] = (),
) -> UserError:
    """`table` is where `model` stands in the config, and `other_keys` may stand there too."""
    lines = []
    for mistake in error.errors(include_input=False, include_url=False):
        location = mistake["loc"]
        if mistake["type"] == "extra_forbidden":
            known = [*_keys_at(model, location[:-1]), *other_keys]
            cause = "unknown key" + did_you_mean(str(location[-1]), known)
        elif mistake["type"] == "missing":
            cause = "this key is required"
        else:
            cause = mistake["msg"].removeprefix("Value error, ")
        lines.append(_place(source, (*table, *location)) + cause[:1].lower() + cause[1:])
    if len(lines) > MOST_SHOWN:
        lines[MOST_SHOWN:] = [f"and {len(lines) - MOST_SHOWN} more"]
    return UserError(Redactor().redact("\n".join(lines)))


def _place(source: object, location: Location) -> str:
    variable = "EVENTBUS_" + "__".join(map(str, location)).upper()
    if os.environ.get(variable):
        return f"{variable}: "
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location)
    return "".join(f"{part}: " for part in (source, key.removeprefix(".")) if part)


def _keys_at(model: type[BaseModel], location: Location) -> list[str]:
    for part in location:
        if isinstance(part, str) and (field := model.model_fields.get(part)):
            model = next(_models_in(field.annotation), model)
    return [field.alias or name for name, field in model.model_fields.items()]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from _models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
