"""`eventbus doctor`"""

import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

import click

from eventbus.cli.output import json_option, print_json, progress, wrap
from eventbus.cli.source import open_archive
from eventbus.home import Home
from eventbus.words import count

if TYPE_CHECKING:
    from eventbus.setup.doctor import Finding

_COLOURS = {"ok": "green", "note": None, "warning": "yellow", "fault": "red"}
_MARGIN = " " * 17


@click.command()
@json_option
@click.pass_obj
def doctor(home: Home, as_json: bool) -> None:
    """Check the set-up, and say how to mend each fault.

    It sends a probe through the registered hook, and exits 1 if it finds a fault.
    """
    import anyio

    from eventbus.setup.doctor import examine

    with progress("Checking"), redirect_stdout(sys.stderr):  # a sink may print as it loads
        findings = anyio.run(examine, home, open_archive)
    faults = sum(finding.state == "fault" for finding in findings)
    if as_json:
        print_json(findings)
    else:
        for finding in findings:
            _print(finding)
        click.echo(f"\nFound {count(faults, 'fault')}." if faults else "\nNo faults.")
    sys.exit(1 if faults else 0)


def _print(finding: "Finding") -> None:
    """Not a table: a cause and its fix must not be cut to fit."""
    state = click.style(f"{finding.state:<9}", fg=_COLOURS[finding.state])
    text = f"{finding.detail}\n→ {finding.fix}" if finding.fix else finding.detail
    click.echo(f"{state}{finding.check:<8}" + f"\n{_MARGIN}".join(wrap(text, len(_MARGIN))))
