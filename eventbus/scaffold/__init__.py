"""The package that `eventbus new-sink` writes."""

import re
from importlib import resources
from pathlib import Path
from string import Template

from eventbus.errors import UserError

_NAME = re.compile(r"[a-z][a-z0-9]*([_-][a-z0-9]+)*")
_NAME_LIMIT = 30
# Template -> the file that it becomes.
_FILES = {
    "pyproject.toml.in": "pyproject.toml",
    "README.md.in": "README.md",
    "sink.py.in": "$module.py",
    "test.py.in": "test_$module.py",
}


def write_package(name: str, parent: Path) -> list[Path]:
    """Write a sink of the type `name` into `parent / name`, and return the new files."""
    if not _NAME.fullmatch(name) or len(name) > _NAME_LIMIT:
        raise UserError(
            f"{name!r} cannot name a sink. Use up to {_NAME_LIMIT} small letters, digits and"
            " hyphens, starting with a letter, as in work-log."
        )
    folder = parent / name
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} already exists. Choose another name or --into another folder.")

    words = re.split("[_-]", name.removesuffix("-sink").removesuffix("_sink"))
    values = {
        "name": name,
        "module": "_".join([*words, "sink"]),
        "cls": "".join(map(str.capitalize, [*words, "sink"])),
    }
    folder.mkdir(parents=True, exist_ok=True)
    written = []
    for source, target in _FILES.items():
        text = (resources.files(__name__) / "template" / source).read_text("utf-8")
        path = folder / Template(target).substitute(values)
        path.write_text(Template(text).substitute(values), "utf-8")
        written.append(path)
    return written
