import argparse
from pathlib import Path

from . import command, fabric, host, listed, sa

parser = argparse.ArgumentParser(prog="make bench BENCH_FLAGS=")
parser.add_argument("--only", choices=["host", "listed", "fabric", "large", "command", "sa"],
                    help="run one part")
parser.add_argument("--topology", type=Path,
                    help="output of ibnetdiscover, to take the place of the large fat tree")
options = parser.parse_args()

if options.only in (None, "host"):
    host.run()
print("ibsim, with each node taking 200 us per MAD, one at a time. That delay is a model.\n")
if options.only in (None, "listed"):
    listed.run()
if options.only in (None, "fabric"):
    fabric.main_fabric()
if options.only in (None, "large"):
    fabric.large_fabric(options.topology)
if options.only in (None, "command"):
    command.run()
if options.only in (None, "sa"):
    sa.run()
