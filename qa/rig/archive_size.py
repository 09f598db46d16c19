"""Measures a day of the pmlogconf groups at 8,192 ports: python3 -m qa.rig.archive_size"""
import math
import random
import subprocess
from pathlib import Path

from . import process
from .control import Trait
from .fabric import Fabric
from .host import Host
from .topology import fat_tree

HOURS = 2
SPEED_UP = 120
UPTIME = 30 * 86400
XZ = ["xz", "-0", "--block-size=10MiB", "--stdout"]  # as pmlogger_daily runs it


def load(fabric: Fabric) -> None:
    """Every port is busy and has been for a month. A third wait, and one in fifty has errors."""
    chance = random.Random(1)
    for port in fabric.topology.ports():
        fabric.control.node(port).traits = Trait.WIDE_ERRORS
        rates = {"PortXmitData": math.exp(chance.uniform(math.log(1e7), math.log(1.2e10))) / 4,
                 "PortXmitWait": chance.uniform(0, 1e6) * (chance.random() < 1 / 3),
                 "SymbolErrorCounter": chance.uniform(0, 0.01) * (chance.random() < 1 / 50)}
        fabric.control.add(port, **{name: int(rate * UPTIME) for name, rate in rates.items()})
        fabric.control.flow(port, **{name: rate * SPEED_UP for name, rate in rates.items()})


def sizes(path: Path) -> tuple[int, int]:
    packed = subprocess.run([*XZ, path], capture_output=True, check=True).stdout
    return path.stat().st_size, len(packed)


def measure(host: Host) -> None:
    host.configure_logger(lambda seconds: seconds / SPEED_UP)
    # It ends just before the samples that would begin the next hour.
    host.run("pmlogger", "-c", "config.default", "-T", f"{HOURS * 3600 / SPEED_UP - 0.2}sec", "day")
    host.run("pmlogcheck", "day")
    for title, once, repeated in zip(("raw", "after xz"), sizes(host.directory / "day.meta"),
                                     sizes(host.directory / "day.0")):
        print(f"{title}: {(once + repeated * 24 / HOURS) / 1e6:.2f} MB a day")


def main() -> None:
    with Fabric(fat_tree(leaves=64, hosts_per_leaf=32, spines=32), latency_us=0) as fabric:
        load(fabric)
        with Host(fabric, "admin", flags=["--fabric"],
                  settings="[rule congestion]\nlevel = off\n") as host:
            process.wait_for(lambda: host.value("sweep.ports.answered") == 8192, "a sweep", 120)
            measure(host)


if __name__ == "__main__":
    main()
