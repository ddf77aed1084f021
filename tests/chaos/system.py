"""The product under test: its config, its processes, and what its sinks have received."""

import json
import subprocess
from contextlib import suppress

from eventbus import client
from tests.chaos.ledger import Output
from tests.chaos.machine import HERE
from tests.chaos.sinks import FATAL_MARKS, checksum

#: Name -> its class, and the marks that make a dead letter there.
RECORDERS = {
    "ordered": ("Ordered", ()),
    "batched": ("Batched", ("reject",)),
    "wild": ("Wild", tuple(FATAL_MARKS)),
}
_INSIST = "from eventbus import client, home; client.wake(home.Home.from_env(), hurry=True)"


class System:
    """Everything on the host, with SQLite. The default sinks run too."""

    #: The flags that select each queue in a command.
    queues = ((),)
    keeps_order = True

    def __init__(self, machine):
        self.machine = machine
        self.records = machine.root / "records"
        self.records.mkdir()
        self._file = machine.disk.folder / "audit.jsonl"
        self.config = self._config()
        machine.configure(self.config)

    def _config(self, extra=""):
        tables = [f'[sinks.file]\npath = "{self._file}"\nmegabytes = 1e6\n']
        tables += [
            f'[sinks.{name}]\ntype = "{HERE}/sinks.py:{cls}"\nfolder = "{self.records}"\n'
            for name, (cls, _) in RECORDERS.items()
        ]
        return "[retention]\nmegabytes = 1e6\n" + "".join(table + extra for table in tables)

    def processes(self):
        """Those that can be killed or suspended, by role."""
        return {"daemon": self.machine.daemons()}

    def revive(self):
        """Start what is not running, as `eventbus flush` or a service manager would."""
        if not client.is_running(self.machine.home):
            self.machine.spawn(self.machine.python, "-c", _INSIST, stderr=subprocess.DEVNULL).wait()

    def is_up(self):
        """Whether every sink has started."""
        return all((self.records / name).exists() for name in RECORDERS)

    def own_faults(self):
        return {}

    def progress(self):
        """It grows with each delivery."""
        return sum(self._size(name) for name in RECORDERS)

    def crashes(self):
        return self._size("crashes")

    def backlogs(self, status):
        """What waits where."""
        return {"inbox": status["inbox"]} | {
            sink["name"]: sink["backlog"] for sink in status["sinks"]
        }

    def outputs(self):
        outputs = {"file": Output(list(self._file_arrivals()), ordered=self.keeps_order)}
        for name, (_, marks) in RECORDERS.items():
            path = self.records / name
            rows = map(str.split, path.read_text().splitlines() if path.exists() else [])
            arrivals = [(int(n) if n.isdigit() else -1, id, int(crc)) for n, id, crc in rows]
            ordered = self.keeps_order and name != "wild"
            outputs[name] = Output(arrivals, fatal_marks=marks, ordered=ordered)
        return outputs

    def dead_letters(self):
        for flags in self.queues:
            for letter in self.machine.json("dead", "list", *flags):
                yield letter["sink"], (*_row(letter["event"]), letter["reason"])

    def _file_arrivals(self):
        with suppress(FileNotFoundError), self._file.open("rb") as lines:
            for line in lines:
                with suppress(ValueError):  # a kill can tear a line, whose event is sent again
                    yield _row(json.loads(line))

    def _size(self, name):
        path = self.records / name
        return path.stat().st_size if path.exists() else 0


def _row(event):
    data = event["data"]
    return data.get("n", -1), event["id"], checksum(event["type"], event["session_id"], data)
