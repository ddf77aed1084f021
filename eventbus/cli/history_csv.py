"""Rows of the history as CSV that a spreadsheet can open safely."""

import csv
import io
from collections.abc import Sequence
from typing import Any

import click
import msgspec
from msgspec import Struct

from eventbus.cli.output import printable
from eventbus_sinks.history.store import Totals

_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def print_csv(rows: Sequence[Struct], kind: type[Struct]) -> None:
    """Each type of notification gets a column."""
    records: list[dict[str, Any]] = msgspec.to_builtins(rows)
    by_type: set[str] = set()
    for record in records:
        if (counts := record.get("notifications")) is not None:
            columns = {f"notifications.{name}": count for name, count in counts.items()}
            record.update(columns, notifications=sum(counts.values()))
            by_type.update(columns)
    # What a row is about comes before its totals.
    header = sorted(kind.__struct_fields__, key=Totals.__struct_fields__.__contains__)
    header += sorted(by_type)
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_inert, header))
    writer.writerows([_inert(record.get(name, 0)) for name in header] for record in records)
    click.echo(text.getvalue().encode(), nl=False)


def _inert(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, even a quoted one."""
    if not isinstance(cell, str):
        return cell
    text = printable(cell.replace("\r\n", "\n"))
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
