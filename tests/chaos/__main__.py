"""`python -m tests.chaos`: one run, and its counts."""

import os
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path

import click

from eventbus.cli.output import print_json, print_table, progress
from tests.chaos.machine import Machine, has_own_mounts, in_own_mounts
from tests.chaos.run import Run
from tests.chaos.system import System
from tests.chaos.team import Team
from tests.redis_server import RedisServer

DISK = 64 << 20


@click.command()
@click.option("--queue", type=click.Choice(["sqlite", "redis"]), default="sqlite")
@click.option("--events", type=click.IntRange(100), default=10_000, show_default=True)
@click.option("--kills", type=click.IntRange(0), default=20, show_default=True)
@click.option("--seed", default=1, show_default=True)
@click.option("--sabotage", is_flag=True, help="Acknowledge before sending. The run must fail.")
@click.option("--json", "as_json", is_flag=True)
def main(queue, events, kills, seed, sabotage, as_json):
    """Check the delivery promise under faults. The exit status is 1 if it was broken."""
    if not has_own_mounts():
        command = in_own_mounts([sys.executable, *sys.orig_argv[1:]])
        os.execvp(command[0], command)
    root, started = Path(tempfile.mkdtemp(prefix="chaos-")), time.monotonic()
    with ExitStack() as stack:
        machine = stack.enter_context(closing(Machine(root, DISK + events * 10_000, sabotage)))
        if queue == "redis":
            system = Team(machine, stack.enter_context(RedisServer(root / "redis")))
        else:
            system = System(machine)
        run = Run(system, events, kills, seed)
        with progress("Starting") as report:
            audit = run(report)
        (root / "daemon.log").write_text(machine.log())
    result = {
        "accepted": len(audit.accepted),
        "refused": len(audit.refused),
        "refusals_in_status": audit.counted_as_refused,
        "seconds": round(time.monotonic() - started),
        "faults": dict(sorted(run.applied.items())),
        "sinks": {name: asdict(tally) for name, tally in audit.tallies.items()},
        "other_dead_letters": audit.other_dead,
        "breaches": audit.breaches,
    }
    (print_json if as_json else _show)(result)
    if audit.breaches:
        sys.exit(f"The promise was broken. The logs are in {root}.")
    shutil.rmtree(root)


def _show(result):
    click.echo("Accepted: {accepted:,} events in {seconds} s".format(**result))
    click.echo("Full disk: {refused:,} refused, {refusals_in_status:,} in status".format(**result))
    click.echo("Faults: " + ", ".join(f"{n} {name}" for name, n in result["faults"].items()) + "\n")
    rows = [(name, *tally.values()) for name, tally in result["sinks"].items()]
    print_table(("sink", "arrived", "lost", "repeated", "dead", "of them blameless"), rows, "")
    for sink, number in result["other_dead_letters"].items():
        click.echo(f"Blameless dead letters of {sink}: {number}")
    for breach in result["breaches"]:
        click.echo(f"BREACH {breach}")


main()
