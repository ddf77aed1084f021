"""Slips in a sink of one's own harm no other, and leak nothing."""

from tests.sandbox import eventually, payload, read_json_lines

SINKS = """
from pathlib import Path
from eventbus import Plan, Reject, Retry, Sink
from eventbus.options import Secret, Table

class Base(Sink):
    async def send(self, event): pass

class NoPlan(Base):
    def plan(self, waiting, now): pass

class FlatPlan(Base):
    def plan(self, waiting, now): return Plan(send=list(waiting))

class TextWait(Base):
    async def send(self, event): raise Retry(after="30")

class NoComma(Base):
    events = ("Stop")

class Talkative(Sink):
    class Options(Table):
        token: Secret

    async def send(self, event):
        refused = Path(__file__).with_name("refuse")
        if not refused.exists():
            raise Retry
        refused.with_name("tried").touch()
        raise Reject(self.options.token.get_secret_value())
"""
# It is still loading when the sink before it sends.
SLOW = """
import pathlib, time
from eventbus import Sink

here = pathlib.Path(__file__).parent
while (here / "refuse").exists() and not (here / "tried").exists():
    time.sleep(0.01)
time.sleep(0.2)

class Slow(Sink):
    async def send(self, event): pass
"""


def test_a_sink_that_breaks_the_contract_is_broken_alone(bus):
    (bus.root / "own.py").write_text(SINKS)
    bus.configure(
        f'sinks.file.path = "{bus.root}/out"\n'
        + "".join(
            f'sinks.{name.lower()}.type = "{bus.root}/own.py:{name}"\n'
            for name in ("NoPlan", "FlatPlan", "TextWait", "NoComma")
        )
    )

    def broken():
        return {
            one["name"]: one["backlog"] for one in bus.json("status")["sinks"] if one["problem"]
        }

    bus.hook(payload("Stop"))
    eventually(lambda: broken() == {"noplan": 1, "flatplan": 1, "textwait": 1})
    bus.hook(payload("Notification", message="later"))

    eventually(lambda: len(read_json_lines(bus.root / "out")) == 2)
    assert bus.log().count("runs as process") == 1
    assert {one["name"]: one["sent"] for one in bus.json("status")["sinks"]}["nocomma"] == 1


def test_a_secret_is_redacted_while_later_sinks_still_load(bus):
    (bus.root / "own.py").write_text(SINKS)
    (bus.root / "slow.py").write_text(SLOW)
    bus.configure(f"""
        sinks.a = {{ type = "{bus.root}/own.py:Talkative", token = "plainmarkerword" }}
        sinks.z.type = "{bus.root}/slow.py"
    """)
    bus.hook(payload("Stop"))
    eventually(lambda: "a is paused" in bus.log())
    bus.run("stop")

    (bus.root / "refuse").touch()
    bus.flush()

    assert [letter["reason"] for letter in bus.json("dead", "list")] == ["[redacted]"]
    assert "plainmarkerword" not in bus.log()
