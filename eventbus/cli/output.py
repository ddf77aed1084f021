"""Tables for people, JSON for scripts."""

import re
import sys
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


def printable(text: str) -> str:
    return _CONTROL.sub("\ufffd", text)


def one_line(text: str, width: int = 200) -> str:
    line = printable(" ".join(text[: width * 4].split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
    """The last column is cut to fit a terminal. With no rows, `empty` says what to do."""
    from rich.cells import cell_len, set_cell_size

    cells = [[one_line("" if cell is None else str(cell)) for cell in row] for row in rows]
    if not cells:
        click.echo(empty)
        return
    widths = [max(map(cell_len, column)) for column in zip(columns, *cells, strict=True)]
    if sys.stdout.isatty():
        import shutil

        used = sum(widths[:-1]) + 2 * len(widths[:-1])
        widths[-1] = min(widths[-1], max(shutil.get_terminal_size().columns - used, 20))

    def fit(cell: str, width: int) -> str:
        cut = cell if cell_len(cell) <= width else set_cell_size(cell, width - 1) + "…"
        padding = " " * (width - cell_len(cut))
        return (click.style(cut, fg=_COLOUR_OF[cell]) if cell in _COLOUR_OF else cut) + padding

    click.secho("  ".join(map(fit, map(str.upper, columns), widths)).rstrip(), bold=True)
    click.echo("\n".join("  ".join(map(fit, row, widths)).rstrip() for row in cells))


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
