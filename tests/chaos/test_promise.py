"""The short form of the chaos run, and proof that its checks can fail."""

import json
import subprocess
import sys

import pytest

from tests.chaos.ledger import Audit, Output, Published
from tests.chaos.machine import HERE, needs_linux
from tests.redis_server import PROGRAM


def chaos(*options):
    command = [sys.executable, "-m", "tests.chaos", "--json", *map(str, options)]
    done = subprocess.run(command, cwd=HERE.parents[1], capture_output=True, text=True)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


@needs_linux
@pytest.mark.parametrize("queue", ["sqlite", "redis"])
def test_the_promise_holds(queue):
    if queue == "redis" and not PROGRAM:
        pytest.skip("NO REDIS SERVER IS INSTALLED")
    status, result = chaos("--queue", queue, "--events", 1500, "--kills", 4)
    assert (status, result["breaches"]) == (0, [])
    assert result["accepted"] > 500
    assert result["refused"] > 0
    assert result["faults"]["crashes by a sink"] > 0
    assert result["sinks"]["wild"]["dead"] > 0


@needs_linux
def test_it_fails_if_the_acknowledgement_comes_before_the_send():
    status, result = chaos("--events", 300, "--kills", 1, "--sabotage")
    assert status == 1
    assert result["sinks"]["wild"]["lost"] > 0


A, B = (0, "a", 10), (1, "b", 11)


@pytest.mark.parametrize(
    ("output", "breach"),
    [
        (Output([A, B, A], ordered=True), None),
        (Output([A], [(*B, "refused on purpose")], fatal_marks=("reject",)), None),
        (Output([A]), "1 lost"),
        (Output([A, B, (7, "x", 0)]), "invented or changed"),
        (Output([A, (1, "b", 99)]), "invented or changed"),
        (Output([A, B, (1, "other id", 11)]), "invented or changed"),
        (Output([B, A], ordered=True), "out of order"),
        (Output([B], [(*A, "the sink was removed")]), "wrong reason"),
    ],
)
def test_the_audit_names_each_kind_of_breach(output, breach):
    published = {0: Published(10, id="a", stretch=0), 1: Published(11, "reject", stretch=0)}
    found = Audit(published, {"sink": output}, counted_as_refused=0).breaches
    assert [breach in one for one in found] == ([True] if breach else [])


def test_the_audit_wants_each_refusal_counted():
    published = {0: Published(10, disk_was_full=True)}
    assert Audit(published, {"sink": Output([])}, counted_as_refused=0).breaches
    assert not Audit(published, {"sink": Output([])}, counted_as_refused=1).breaches
