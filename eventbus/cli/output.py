"""Tables for people, JSON for scripts."""

import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

import click
import msgspec

from eventbus.words import duration

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")

# Events hold foreign text, which must not steer the terminal or reorder what it shows.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_COLOURS = {
    "green": ("done", "completed", "sent", "ok"),
    "yellow": ("waiting", "interrupted", "retrying", "held", "open", "warning"),
    "red": ("failed", "dead", "broken", "fault"),
}
_COLOUR_OF = {word: colour for colour, words in _COLOURS.items() for word in words}
_LONGEST_WHOLE = 1000
_LONGEST_FIGURE = 10  # a last column no wider than this is not running text
_LEAST_ROOM = 24


def printable(text: str) -> str:
    return _CONTROL.sub("\ufffd", text)


def one_line(text: str, width: int = 200) -> str:
    line = printable(" ".join(text[: width * 4].split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)))


def print_table(
    columns: Sequence[str],
    rows: Iterable[Sequence[object]],
    empty: str,
    *,
    whole: bool = False,
    spare: Sequence[str] = (),
) -> None:
    """With no rows, `empty` says what to do.

    On a narrow terminal the `spare` columns go, and text in the last column is cut or, if it must
    be read `whole`, wrapped. If it has hardly any room, it goes below its row.
    """
    from rich.cells import cell_len

    longest = _LONGEST_WHOLE if whole else 200
    cells = [[one_line("" if cell is None else str(cell), longest) for cell in row] for row in rows]
    if not cells:
        click.echo(empty)
        return
    table = [[column.upper() for column in columns], *cells]
    *widths, last = (max(map(cell_len, column)) for column in zip(*table, strict=True))
    shown, screen = dict(enumerate(widths)), screen_width()

    def indent() -> int:
        return sum(shown.values()) + 2 * len(shown)

    for name in spare:
        if indent() - 2 > screen:
            del shown[columns.index(name)]
    below = last > _LONGEST_FIGURE and screen - indent() < min(last, _LEAST_ROOM)
    margin = 4 if below else indent()
    room = max(screen - margin, _LONGEST_FIGURE)

    def lines(row: list[str]) -> str:
        lead = "".join(
            _coloured(row[i]) + " " * (w + 2 - cell_len(row[i])) for i, w in shown.items()
        )
        text = textwrap.wrap(row[-1], room) if whole else [cut(row[-1], room)]
        if below:
            text = ["", *text] if row is not table[0] and row[-1] else []
        first, *more = map(_coloured, text or [""])
        return f"\n{' ' * margin}".join([(lead + first).rstrip(), *more])

    click.secho(lines(table[0]), bold=True)
    click.echo("\n".join(map(lines, cells)))


def screen_width() -> int:
    """A pipe has no limit."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize


def cut(line: str, width: int) -> str:
    from rich.cells import cell_len, set_cell_size

    return line if cell_len(line) <= width else set_cell_size(line, width - 1) + "…"


def wrap(text: str, margin: int) -> list[str]:
    """Lines that fit beside the margin. A path or an option stays in one piece, to be copied."""
    width = max(screen_width() - margin, _LEAST_ROOM)
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    return [part for line in printable(text).split("\n") for part in wrapper.wrap(line)]


def _coloured(cell: str) -> str:
    return click.style(cell, fg=_COLOUR_OF[cell]) if cell in _COLOUR_OF else cell


@contextmanager
def progress(text: str) -> Iterator[Callable[[str], None]]:
    """A spinner on a terminal's stderr. Yields a function that changes its text."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(text)) as spinner:
        yield lambda update: spinner.update(Text(update))


def ago(time: datetime | None) -> str:
    return "" if time is None else f"{duration((datetime.now(UTC) - time).total_seconds())} ago"
