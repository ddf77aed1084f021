"""The faults. Each is a context manager: it lasts until it is left."""

import signal
import sqlite3
from contextlib import closing, contextmanager, suppress
from random import Random

import psutil

from tests.chaos.system import RECORDERS

DAY = 86_400
_CLOCK_SHIFTS = (-400 * DAY, -DAY, -3600, -2, 2, 3600, DAY, 400 * DAY)


class Faults:
    def __init__(self, system, traffic, random):
        self._system, self._traffic, self._random = system, traffic, random
        self._machine = system.machine
        self._aim = Random(random.random())  # how often it is drawn from depends on timing

    def lasting(self):
        return {
            "suspensions": self.suspension,
            "database locks": self.locked_database,
            "full disks": self.full_disk,
            "clock steps": self.clock_step,
            "broken configs": self.broken_config,
            "sink outages": self.sink_outage,
        }

    def kill(self):
        """Returns the role of the process, or None if there was none to kill."""
        role, victim = self._victim()
        return role if _signal(victim, signal.SIGKILL) else None

    @contextmanager
    def suspension(self):
        _, victim = self._victim()
        _signal(victim, signal.SIGSTOP)
        yield
        _signal(victim, signal.SIGCONT)

    @contextmanager
    def locked_database(self):
        address = f"file:{self._machine.home.database}?mode=rw"
        with closing(sqlite3.connect(address, uri=True, timeout=1)) as connection:
            with suppress(sqlite3.OperationalError):  # a suspended daemon has it locked already
                connection.execute("BEGIN EXCLUSIVE")
            yield

    @contextmanager
    def full_disk(self):
        """A little room lets some writes through, so that different ones are the first to fail."""
        self._traffic.finish_burst()
        self._machine.disk.fill(spare=self._random.choice((0, 8, 100, 1000)) << 10)
        self._traffic.disk_is_full = True
        yield
        self._traffic.finish_burst()
        self._machine.disk.free()
        self._traffic.disk_is_full = False

    @contextmanager
    def clock_step(self):
        self._shift_clock(self._random.choice(_CLOCK_SHIFTS))
        yield
        self._shift_clock(0)

    @contextmanager
    def broken_config(self):
        good = self._system.config
        self._machine.configure(
            self._random.choice(
                (
                    good + "[sinks.half",
                    good + "[dameon]\nidle = 5\n",
                    good.replace("folder =", "fodler ="),
                    good.replace("sinks.py", "moved.py"),
                    "",  # an editor is saving it, or has found the disk full
                )
            )
        )
        yield
        self._machine.configure(good)

    @contextmanager
    def sink_outage(self):
        flag = self._system.records / f"{self._random.choice(list(RECORDERS))}.down"
        flag.touch()
        yield
        flag.unlink()

    def _victim(self):
        role, processes = self._aim.choice(list(self._system.processes().items()))
        return role, self._aim.choice(processes) if processes else None

    def _shift_clock(self, seconds):
        self._traffic.finish_burst()
        self._machine.shift_clock(seconds)
        self._traffic.stretch += 1


def _signal(process, number):
    with suppress(psutil.NoSuchProcess):
        if process:
            process.send_signal(number)
            return True
    return False
