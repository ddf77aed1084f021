"""The config table of a `command` sink."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from eventbus.errors import did_you_mean
from eventbus.options import Seconds, Secret, Table, UserPath

#: Each stands for absolute paths, so no value can pass for an option.
PLACEHOLDERS = ("{file}", "{files}", "{project}")
_WHOLE = re.compile(r"\{\s*[A-Za-z_]+\s*\}")
_EMBEDDED = re.compile(r"(?<!\$)\{(?:file|files|project)\}")


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("a program cannot be given a NUL character")
    return text


def _as_variable(name: str) -> str:
    if not (name.isascii() and name.isidentifier()):
        raise ValueError("the name of a variable has only letters, digits and _")
    return name


def _as_suffix(extension: str) -> str:
    bare = extension.strip().lstrip("*.").lower()
    if not bare or re.search(r"[*?/,\s]", bare):
        raise ValueError('expected the ending of a file name, such as "py"')
    return f".{bare}"


_Text = Annotated[str, AfterValidator(_without_nul)]
_Variable = Annotated[str, AfterValidator(_as_variable)]


class CommandOptions(Table):
    command: list[_Text] = Field(
        min_length=1,
        description="The program and its arguments. An argument can be {file}, {files} or"
        " {project}.",
    )
    feedback: bool = Field(False, description="Tell Claude of a failure, at its next prompt.")
    debounce: Seconds = Field(
        0, le=86_400, description="Wait for a pause this long, then run once for all events."
    )
    max_wait: Seconds | None = Field(
        None,
        le=864_000,
        description="Run after this long even with no pause. By default, ten times debounce.",
    )
    per: Literal["project", "file"] | None = Field(
        None,
        description="What to debounce by, and never to run twice at once for. By default the"
        " file if the command has {file}, and otherwise, with debounce, the project.",
    )
    extensions: list[Annotated[str, AfterValidator(_as_suffix)]] = Field(
        [], description="Count only files with these endings, and do not run if none changed."
    )
    only_finished: bool = Field(
        False, description="Run only at the Stop that really finishes a request."
    )
    only_unattended: bool = Field(False, description="Run only for sessions of `claude -p`.")
    priority: Literal["normal", "low", "idle"] = Field(
        "low", description="Its share of a busy machine. An idle job can starve until its timeout."
    )
    folder: UserPath | None = Field(None, description="Run here, not in the session's project.")
    env: dict[_Variable, _Text] = Field({}, description="Variables to add to the environment.")
    secret_env: dict[_Variable, Secret] = Field(
        {}, description="The same, for values that must appear in no event or log."
    )

    @field_validator("command", mode="before")
    @classmethod
    def _is_a_list(cls, command: Any) -> Any:
        if isinstance(command, str):
            raise ValueError(
                'expected a list such as ["ruff", "check", "."], because no shell reads it.'
                ' For a shell, write ["sh", "-c", "..."]'
            )
        return command

    @field_validator("command")
    @classmethod
    def _has_sound_placeholders(cls, command: list[str]) -> list[str]:
        if not command[0].strip() or command[0] in PLACEHOLDERS:
            raise ValueError("the first item must name a program")
        for argument in command:
            if argument in PLACEHOLDERS:
                continue
            if _WHOLE.fullmatch(argument):
                hint = did_you_mean(argument, PLACEHOLDERS)
                raise ValueError(f"{argument} is not one of {', '.join(PLACEHOLDERS)}{hint}")
            if found := _EMBEDDED.search(argument):
                raise ValueError(
                    f"{found[0]} must be an argument by itself. To use it in a script, write"
                    f' ["sh", "-c", \'... "$@"\', "sh", "{found[0]}"]'
                )
        return command

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if "{file}" in self.command and self.per == "project" and self.debounce:
            raise ValueError('with per = "project" a run is for many files, so write {files}')
        if self.only_finished and self.for_one_file:
            raise ValueError("a finished request has no single file, so write {files}")
        if self.max_wait is not None and not 0 < self.debounce <= self.max_wait:
            raise ValueError("max_wait needs a debounce, and cannot be shorter than it")
        return self

    @property
    def for_one_file(self) -> bool:
        return self.per == "file" or "{file}" in self.command

    @property
    def needs_files(self) -> bool:
        return self.for_one_file or "{files}" in self.command or bool(self.extensions)
