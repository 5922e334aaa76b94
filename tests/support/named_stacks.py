"""Recordings whose stacks are given by name, for testing what shows or adds up a profile."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import perfdata

JIT_START, APP_START, KERNEL_START = 0x10000000, 0x400000, 0xFFFFFFFF81000000
FUNCTION_SIZE = 16
CHAIN_TRUNCATED = int.from_bytes(b"truncate", "big")
APP_BUILD_ID = bytes(range(1, 21))


class NamedStacks:
    """Writes recordings that share one set of names, which `options` lets pconv find.

    A frame is a JIT function, unless it is "[app]" or "[truncated]" or starts with "sys_",
    which puts it in the kernel.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.options = ["--symfs", folder, "--kallsyms", folder / "kallsyms"]
        self.jit: dict[str, int] = {}
        self.kernel = {"_text": KERNEL_START}
        self.pids: set[int] = set()
        self._start()

    def _start(self) -> None:
        self.data = perfdata.Recording()
        self.events: dict[str, perfdata.Event] = {}
        self.threads: set[tuple[int, int]] = set()

    def _event(self, name: str) -> perfdata.Event:
        if name not in self.events:
            kind, config = {"cpu-clock": (1, 0), "cycles": (0, 0), "instructions": (0, 1)}[name]
            fields = perfdata.DEFAULT | perfdata.CALLCHAIN | perfdata.CPU
            self.events[name] = self.data.event(name, fields, type=kind, config=config)
            if len(self.events) == 1:
                self.data.mmap(-1, KERNEL_START, 1 << 24, "[kernel.kallsyms]_text", KERNEL_START,
                               misc=perfdata.MODE_KERNEL, time=1)
        return self.events[name]

    def _address(self, name: str) -> int:
        if name in ("[app]", "[truncated]"):
            return APP_START + 0x1234 if name == "[app]" else CHAIN_TRUNCATED
        table, start = (self.kernel, KERNEL_START) if name[:4] == "sys_" else (self.jit, JIT_START)
        return table.setdefault(name, start + FUNCTION_SIZE * len(table)) + FUNCTION_SIZE // 2

    def add(self, stack: str | Sequence[str], period: int, comm: str = "app", pid: int = 70,
            tid: int | None = None, event: str = "cycles", **where: Any) -> None:
        """Add a sample of a stack such as "main;work", root first."""
        sampled = self._event(event)
        tid = pid if tid is None else tid
        if (pid, tid) not in self.threads:
            self.data.comm(pid, comm, tid, time=2)
            if all(known != pid for known, _ in self.threads):
                self.data.mmap2(pid, JIT_START, 1 << 28, "//anon", JIT_START, time=3)
                self.data.mmap2(pid, APP_START, 1 << 16, "/opt/app", build_id=APP_BUILD_ID, time=3)
            self.threads.add((pid, tid))
            self.pids.add(pid)
        names = stack.split(";") if isinstance(stack, str) else stack
        addresses = [self._address(name) for name in reversed(names)]
        depth = sum(name[:4] == "sys_" for name in names)
        chain = [perfdata.KERNEL] * bool(depth) + addresses[:depth]
        chain += [perfdata.USER, *addresses[depth:]]
        mode = perfdata.MODE_KERNEL if depth else perfdata.MODE_USER
        self.data.sample(addresses[0], period, chain, misc=mode, event=sampled, pid=pid, tid=tid,
                         **where)

    def write(self, name: str = "perf.data") -> Path:
        """Write the samples so far, and start on the next recording."""
        if not self.events:
            self._event("cycles")
        (self.folder / "tmp").mkdir(exist_ok=True)
        for pid in self.pids:
            (self.folder / "tmp" / f"perf-{pid}.map").write_text("".join(
                f"{address:x} {FUNCTION_SIZE:x} {function}\n"
                for function, address in self.jit.items()), encoding="utf-8")
        symbols = {**self.kernel, "_etext": KERNEL_START + FUNCTION_SIZE * len(self.kernel)}
        (self.folder / "kallsyms").write_text(
            "".join(f"{address:x} T {function}\n" for function, address in symbols.items()))
        path = self.data.write(self.folder / name)
        self._start()
        return path
