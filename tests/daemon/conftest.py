import pytest

from tests.sandbox import read_json_lines


class Audit:
    """A `file` sink in the sandbox, and what it has written."""

    def __init__(self, bus, name="audit"):
        self.path = bus.root / f"{name}.jsonl"
        self.table = f'[sinks.{name}]\ntype = "file"\npath = "{self.path}"\n'

    @property
    def events(self):
        return read_json_lines(self.path)

    @property
    def messages(self):
        return [event["data"].get("message") for event in self.events]


@pytest.fixture
def audit_named(bus):
    return lambda name: Audit(bus, name)


@pytest.fixture
def audit(bus):
    sink = Audit(bus)
    bus.configure(sink.table)
    return sink
