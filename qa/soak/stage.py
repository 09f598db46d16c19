"""A fabric, an agent, and the threads that count and fetch without pause."""
import contextlib
import os
import random
import re
import signal
import threading
import time
from pathlib import Path
from typing import Callable, Optional

from qa.rig import process
from qa.rig.control import Trait
from qa.rig.fabric import Fabric
from qa.rig.pmcd import Pmcd, sanitizer_of
from qa.rig.topology import fat_tree

from .disk import Disk
from .ledger import LINK_DOWNED, Ledger, Mismatch

LISTED = "node1", "node2", "node6", "node11"
TRAITS = {"leaf2": Trait.WIDE_ERRORS, "node6": Trait.WIDE_ERRORS, "node7": Trait.NARROW_ONLY,
          "spine1": Trait.NO_ALL_PORTS}
# Discoveries may be a minute apart, and it can take two to find a node that has moved.
PATIENCE = 180
DISTRESS = re.compile("Sanitizer|runtime error|CRITICAL|assertion")


class Stage:
    def __init__(self, stack: contextlib.ExitStack, program: Path, seed: int) -> None:
        self.fabric = stack.enter_context(Fabric(fat_tree(leaves=3, hosts_per_leaf=4, spines=2)))
        for name, traits in TRAITS.items():
            self.fabric.control.node(self.fabric[name][1]).traits = traits
        ports = "".join(self.fabric[name][1].listing(name) for name in LISTED)
        self.pmcd = Pmcd(self.fabric, ports, "clear = all", ["--fabric"], program)
        self.is_sanitized = bool(sanitizer_of(program))
        # GLib's own allocator hands memory between threads in ways that no sanitizer sees.
        if self.is_sanitized:
            self.pmcd.agent_environment.update(
                G_SLICE="always-malloc",
                TSAN_OPTIONS=f"suppressions={process.ROOT}/qa/soak/tsan.supp")
        self.disk = stack.enter_context(contextlib.closing(Disk(self.pmcd.state_file.parent)))
        self.ledger = Ledger(self.fabric, self.pmcd, LISTED)
        self.is_counting = True
        self._chance = random.Random(seed)
        self._life = 0  # odd while the agent is being replaced
        self._failure: Optional[Exception] = None
        self._ending = threading.Event()
        self._threads = [threading.Thread(target=self._repeat, args=job) for job in (
            (self._count, 0.05), (self.ledger.audit, 0.05), (self.ledger.audit, 0.4),
            (lambda: self.ledger.audit(of_listed=True), 0.2), (self._fetch_health, 0.5),
            (self._fetch_everything, 1))]
        stack.enter_context(self.pmcd)
        self.wait_for(lambda: self.pmcd.values("fabric.port.via"), "a discovery")
        for thread in self._threads:
            thread.start()
        stack.callback(self._dismiss_clients)

    def _repeat(self, job: Callable[[], None], pause: float) -> None:
        while not self._ending.wait(pause):
            life = self._life
            try:
                if life % 2 == 0:
                    job()
            except Exception as error:
                if isinstance(error, Mismatch) or life == self._life:
                    self._failure = self._failure or error

    def _dismiss_clients(self) -> None:
        self._ending.set()
        for thread in self._threads:
            thread.join()

    def _count(self) -> None:
        # LinkDowned sets off a discovery, so it rises only with a cable's flap.
        if self.is_counting:
            self.ledger.count([account for account in self._chance.sample(self.ledger.accounts, 40)
                               if account.counter is not LINK_DOWNED], self._chance)

    def _fetch_health(self) -> None:
        found = self.pmcd.fetch("health.level", "health.port", "health.fabric",
                                "sweep.discovery.count")
        counted = sum(int(values.get("", 0)) for name, values in found.items()
                      if name.startswith("health.fabric.count."))
        expected = counted if found["sweep.discovery.count"][""] else 0
        if len(found["health.fabric.port.level"]) != expected:
            raise Mismatch(f"health counts {counted} ports, but has these: {found}")

    def _fetch_everything(self) -> None:
        text = self.pmcd.tool("pminfo", "-fl", "infiniband").stdout
        # A subnet manager's instance may go between the fetch and the question for its name.
        if error := re.search(r"^.*\n(Error|(.*: )?pm\w+): (?!indom=91\.5 ).*", text, re.M):
            raise RuntimeError(f"pminfo said: {error[0]}")

    def _check_logs(self) -> None:
        log = self.pmcd.log() + (self.pmcd.directory / "pmcd.log").read_text()
        if DISTRESS.search(log):
            raise Mismatch(f"the agent is in distress:\n{log}")

    def check(self) -> None:
        """Raises whatever has gone wrong so far."""
        self._check_logs()
        log = (self.pmcd.directory / "pmcd.log").read_text()
        if "Cleanup" in log or not process.is_running(self.pmcd.agent_pid):
            raise Mismatch(f"pmcd has lost the agent:\n{log}{self.pmcd.log()}")
        if self._failure:
            raise self._failure

    def wait_for(self, probe: Callable[[], object], what: str) -> None:
        def checked() -> object:
            self.check()
            return probe()

        process.wait_for(checked, what, PATIENCE, pause=0.05)

    def release_dead_clients(self) -> None:
        """ibsim has room for ten, and keeps the place of one that was killed."""
        log = self.fabric.directory / "console.log"
        start = log.stat().st_size
        self.fabric.console("Attached")
        for number, pid in re.findall(rb"Client (\d+): pid (\d+)", log.read_bytes()[start:]):
            if not process.is_running(int(pid)):
                self.fabric.console(f"X {int(number)}")

    def _freeze_between_discoveries(self) -> bool:
        """ibsim exits if a client dies while it connects, as the agent's child might."""
        os.kill(self.pmcd.agent_pid, signal.SIGSTOP)
        time.sleep(0.01)
        if any(task.read_text() for task in
               Path(f"/proc/{self.pmcd.agent_pid}/task").glob("*/children")):
            os.kill(self.pmcd.agent_pid, signal.SIGCONT)
            return False
        return True

    def kill_and_restart(self) -> None:
        self.wait_for(self._freeze_between_discoveries, "a discovery to end")
        self._life += 1
        self.pmcd.kill()
        self._check_logs()
        self.ledger.note_kill()
        self.pmcd.start()
        self._life += 1
        # It may have no cable, so only its connection to ibsim can be waited for.
        self.wait_for(lambda: self.pmcd.values("hca.type"), "the adapter")

    def finish(self) -> None:
        """Leak reports come only as the agent exits."""
        self._dismiss_clients()
        self.check()
        self.pmcd.stop()
        self._check_logs()
