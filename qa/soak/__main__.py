import argparse
import contextlib
import random
import signal
import sys
import time
from pathlib import Path

from qa.rig import process

from .events import Events
from .footprint import Footprint
from .ledger import Mismatch
from .stage import PATIENCE, Stage

parser = argparse.ArgumentParser(prog="make soak SOAK_FLAGS=")
parser.add_argument("--seconds", type=float, default=600, help="the least that it lasts")
parser.add_argument("--seed", type=int, default=random.randrange(10**6))
parser.add_argument("--agent", type=Path, default=process.BUILD / "pmdaib")
options = parser.parse_args()


def give_up(*_: object) -> None:
    raise TimeoutError("an event did not end")


def play(stage: Stage, events: Events, seconds: float, with_kills: bool) -> Footprint:
    """Whole decks, and at least one, so that every fault comes and is mended."""
    end = time.monotonic() + seconds
    footprint = Footprint(stage.pmcd.agent_pid, counts_memory=not stage.is_sanitized)
    while True:
        for event in events.deck(with_kills):
            name = event.__name__.replace("_", " ")
            print(f"{time.strftime('%T')} {name}", file=sys.stderr, flush=True)
            signal.alarm(3 * PATIENCE)
            event()
            stage.release_dead_clients()
            stage.ledger.tally[name] += 1
            journalled = sum(map(int, stage.pmcd.values("events.count").values()))
            for _ in range(events.chance.randint(2, 8)):
                time.sleep(0.1)
                stage.check()
                if not with_kills:
                    footprint.sample(journalled)
        if time.monotonic() > end:
            return footprint


def soak(stage: Stage) -> None:
    events = Events(stage, options.seed)
    play(stage, events, options.seconds / 3, with_kills=True)
    # Growth shows only in an agent that lives long.
    footprint = play(stage, events, options.seconds * 2 / 3, with_kills=False)
    stage.is_counting = False
    events.await_totals(lambda account: True)
    stage.finish()
    for name, count in sorted(stage.ledger.tally.items()):
        print(f"{count:10} {name}")
    print(f"The agent went from {footprint.check()}.")
    print(f"All {len(stage.ledger.accounts)} totals match the ledger.")


signal.signal(signal.SIGALRM, give_up)
print(f"Soaking {options.agent} with seed {options.seed}", flush=True)
with contextlib.ExitStack() as stack:
    stage = Stage(stack, options.agent.resolve(), options.seed)
    try:
        soak(stage)
    except Mismatch as mismatch:
        sys.exit(f"{stage.pmcd.log()}\nFailed with seed {options.seed}: {mismatch}")
