"""Recordings of threads that run and wait, with a clock's samples and context switches."""

import perfdata
from named_stacks import NamedStacks

MS = 10**6
START = 1000 * MS
SAMPLE_PERIOD_MS = 10
SWITCH, SWITCH_OUT, SWITCH_PREEMPTED = 14, 1 << 13, 1 << 14

# What a thread does, in which stack ("" for an unknown one), and for how many milliseconds.
Step = tuple[str, str, int]


class ScheduledStacks(NamedStacks):
    def _event(self, name: str) -> perfdata.Event:
        if name == "context-switches" and name not in self.events:
            clock = self._event("cpu-clock")
            self.events[name] = self.data.event(name, clock.sample_type, type=1, config=3)
        return self.events.get(name) or super()._event(name)

    def thread(self, comm: str, pid: int, tid: int, *steps: Step, start_ms: int = 0) -> None:
        """Add the life of a thread, whose steps are "run", "block" and "preempt"."""
        now = START + start_ms * MS

        def sample(stack: str, period: int, event: str) -> None:
            self.add(stack, period, comm, pid, tid, event, time=now)

        def switch(misc: int) -> None:
            self.data.kernel_record(SWITCH, b"", misc, pid=pid, tid=tid, time=now)

        self._event("context-switches")
        # It weighs nothing, but the page's time starts at the first sample.
        sample("main", 0, "cpu-clock")
        for action, stack, length in steps:
            if action == "run":
                for done in range(0, length, SAMPLE_PERIOD_MS):
                    period = min(SAMPLE_PERIOD_MS, length - done) * MS
                    now += period
                    if stack:
                        sample(stack, period, "cpu-clock")
                continue
            if stack:
                sample(stack, 1, "context-switches")
            switch(SWITCH_OUT | {"block": 0, "preempt": SWITCH_PREEMPTED}[action])
            now += length * MS
            switch(0)
        self.data.exit(pid, tid=tid, time=now)
