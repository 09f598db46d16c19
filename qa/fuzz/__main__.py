import argparse
import re
import sys

from qa.rig import process

from . import TARGETS, fuzz

parser = argparse.ArgumentParser(prog="make fuzz FUZZ_FLAGS=")
parser.add_argument("--seconds", type=int, default=60, help="for each target")
parser.add_argument("--only", choices=TARGETS, action="append", help="run this target")
options = parser.parse_args()

failed = []
for target in options.only or TARGETS:
    result = fuzz(target, process.BUILD / "fuzz/corpus" / target,
                  f"-max_total_time={options.seconds}")
    if end := not result.returncode and re.search(r"#(\d+)\s+DONE +cov: (\d+)", result.stdout):
        print(f"{target:10}{int(end[1]):12,} inputs{int(end[2]):8,} edges", flush=True)
    else:
        print(re.sub(r"^#\d+\t.*\n", "", result.stdout, flags=re.M), flush=True)
        failed.append(target)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
