"""One run: traffic and faults in rounds, then calm, then the audit."""

import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from random import Random

from tests.chaos.faults import Faults
from tests.chaos.ledger import Audit
from tests.chaos.traffic import LARGEST_BURST, Traffic

#: With the faults over, a bus that moves nothing for this long has stalled.
STALL_SECONDS = 60


class Stalled(Exception):
    pass


class Run:
    def __init__(self, system, events, kills, seed):
        self.applied = Counter()
        self._system, self._events, self._kills = system, events, kills
        self._random = Random(seed)
        self._traffic = Traffic(system.machine, Random(seed), events)
        self._faults = Faults(system, self._traffic, Random(seed))
        self._active = {}

    def __call__(self, report=lambda line: None):
        stalls = []
        try:
            self._drain()  # the sinks are enrolled
            self._storm(report)
            self._drain()
            self._traffic.run_hook()  # a fresh event has to flow
            self._drain()
        except Stalled as error:
            stalls.append(f"stalled with {error}")
        self.applied["crashes by a sink"] = self._system.crashes()
        audit = self._audit()
        audit.breaches += stalls
        return audit

    def _storm(self, report):
        lasting = self._faults.lasting() | self._system.own_faults()
        plan = ["kill"] * self._kills + [*lasting] * max(1, self._kills // 10)
        self._random.shuffle(plan)
        for index, name in enumerate(plan):
            share = (self._events - len(self._traffic.published)) // (len(plan) - index)
            report(f"round {index + 1} of {len(plan)}: {name}")
            self._end_faults(index, name)
            if name == "kill":
                self._kill(share)
            else:
                self._active[name] = index + self._random.randint(1, 3), (stack := ExitStack())
                stack.enter_context(lasting[name]())
                self.applied[name] += 1
                self._publish(share)
                time.sleep(self._random.choice((0.1, 0.3, 1)))
        self._end_faults(float("inf"))
        self._traffic.finish_burst()

    def _end_faults(self, index, starting=None):
        for name, (until, stack) in list(self._active.items()):
            if until <= index or name == starting:
                del self._active[name]
                stack.close()

    def _kill(self, share):
        """Most kills wait until deliveries are under way. Some hit a process as it starts."""
        before = self._system.progress()
        self._publish(share // 2)
        self._traffic.finish_burst()
        self._system.revive()
        patience = 0 if self._random.random() < 0.1 else 1 if self._active else 5
        deadline = time.monotonic() + patience
        while self._system.progress() == before and time.monotonic() < deadline:
            time.sleep(0.01)
        self._publish(share - share // 2)
        time.sleep(self._random.uniform(0, 0.4))
        while not (role := self._faults.kill()):  # it has died by itself
            self._end_faults(float("inf"))
            self._system.revive()
        self.applied[f"{role} kills"] += 1

    def _publish(self, count):
        if count:
            self._traffic.run_hook()
        for done in range(1, count, LARGEST_BURST):
            self._traffic.start_burst(min(count - done, LARGEST_BURST))

    def _drain(self):
        """Nothing hurries a daemon that lives, so one that has gone to sleep on its work shows."""
        last, deadline = None, 0
        while True:
            self._system.revive()
            progress = self._system.progress()
            time.sleep(0.3)
            if progress != self._system.progress():
                continue  # this spares a `status`
            status = self._system.machine.ask("status")
            backlogs = status and self._system.backlogs(status)
            if backlogs and not any(backlogs.values()) and self._system.is_up():
                return
            if (backlogs, progress) != last:
                last, deadline = (backlogs, progress), time.monotonic() + STALL_SECONDS
            elif time.monotonic() > deadline:
                raise Stalled(backlogs)

    def _audit(self):
        outputs, others = self._system.outputs(), defaultdict(list)
        for sink, letter in self._system.dead_letters():
            (outputs[sink].dead if sink in outputs else others[sink]).append(letter)
        refused = self._system.machine.json("status")["counters"].get("lost", 0)
        return Audit(self._traffic.published, outputs, refused, others)
