"""The product with Redis: the daemon forwards, and two workers run the sinks."""

from contextlib import contextmanager, suppress

import psutil

from tests.chaos.system import System

WORKERS = 2


class Team(System):
    queues = ((), ("--redis",))
    keeps_order = False

    def __init__(self, machine, redis):
        self._redis = redis
        self._workers = [None] * WORKERS
        super().__init__(machine)
        # Workers stand for other machines, whose config nobody breaks.
        (machine.root / "workers.toml").write_text(self.config)

    def _config(self):
        forwarding = self._redis.toml(lease=1) + 'detail = "full"\n'
        return forwarding + super()._config('run_on = "workers"\n')

    def processes(self):
        workers = []
        for worker in self._workers:
            with suppress(psutil.NoSuchProcess):
                if worker.poll() is None:
                    workers.append(psutil.Process(worker.pid))
        return super().processes() | {"worker": workers}

    def revive(self):
        super().revive()
        for number, worker in enumerate(self._workers):
            if worker is None or worker.poll() is not None:
                self._workers[number] = self._start_worker(number)

    def own_faults(self):
        return {"Redis kills": self._redis_outage}

    def backlogs(self, status):
        if not status["redis"]:
            return {"Redis cannot be asked": 1}
        shared = {sink["name"]: sink["backlog"] for sink in status["redis"]["sinks"]}
        return super().backlogs(status) | shared

    @contextmanager
    def _redis_outage(self):
        self._redis.kill()
        yield
        self._redis.start()

    def _start_worker(self, number):
        root = self.machine.root
        env = {
            "EVENTBUS_HOME": str(root / f"worker-{number}"),
            "EVENTBUS_CONFIG": str(root / "workers.toml"),
        }
        with (root / f"worker-{number}.log").open("ab") as log:
            command = (self.machine.python, "-m", "eventbus", "worker")
            return self.machine.spawn(*command, env=env, stderr=log)
