import argparse
from pathlib import Path
from typing import Callable

from . import command, fabric, host, interfaces, listed, sa

parser = argparse.ArgumentParser(prog="make bench BENCH_FLAGS=")
options = argparse.Namespace()
parts: dict[str, Callable[[], None]] = {
    "host": host.run, "listed": listed.run, "fabric": fabric.main_fabric,
    "large": lambda: fabric.large_fabric(options.topology), "command": command.run, "sa": sa.run,
    "interfaces": interfaces.run}
parser.add_argument("--only", choices=parts, help="run one part")
parser.add_argument("--topology", type=Path,
                    help="output of ibnetdiscover, to take the place of the large fat tree")
parser.parse_args(namespace=options)

print("Fabrics are ibsim, with each node taking 200 us per MAD, one at a time. "
      "That delay is a model.\n")
for part in [options.only] if options.only else parts:
    parts[part]()
