"""A short soak, and proof that its checks can fail."""
import subprocess
import sys

import pytest

from qa.rig import process
from qa.soak.footprint import Footprint
from qa.soak.ledger import Ledger, Mismatch


def test_a_short_round():
    result = process.run([sys.executable, "-B", "-m", "qa.soak", "--seconds", 20, "--seed", 1],
                         process.ROOT, {}, check=False, seconds=1800)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.endswith("totals match the ledger.\n")


@pytest.fixture
def ledger(fabric, sweep):
    return Ledger(fabric, sweep(fabric, settings="clear = all"))


def settle(ledger):
    process.wait_for(lambda: ledger.audit() or not ledger.unseen(), "the totals", seconds=60)


@pytest.fixture
def account(fabric, ledger):
    """Symbol errors that overflowed, and that the agent has cleared."""
    account = ledger.of(fabric["node9"][1])[0]
    ledger.enter(account, 70000)
    settle(ledger)
    process.wait_for(lambda: ledger.audit() or account.cleared(), "the clear", seconds=60)
    assert account.totals[-1] == 65535
    return account


def test_one_count_too_many_is_caught(ledger, account):
    account.add(1)
    with pytest.raises(Mismatch, match="node9:1 is 65536"):
        process.wait_for(ledger.audit, "a mismatch", seconds=60)


def test_one_count_too_few_is_caught(ledger, account):
    ledger.enter(account, 0)
    account.totals[-1] += 3
    account.add(2)
    with pytest.raises(Mismatch, match="node9:1 is 65537"):
        settle(ledger)


def test_a_fall_without_a_reset_is_caught(ledger, account):
    process.wait_for(lambda: not ledger.pmcd.store(
        "control.fabric_reset", account.port.instance, "errors").returncode, "a reset", seconds=60)
    with pytest.raises(Mismatch, match="node9:1 is 0"):
        process.wait_for(ledger.audit, "a mismatch", seconds=60)


def test_a_clear_that_was_not_saved_is_caught(ledger, account):
    ledger.pmcd.kill()
    ledger.note_kill()
    ledger.pmcd.state_file.unlink()
    with pytest.raises(Mismatch, match="make it 0"):
        ledger.note_kill()


@pytest.mark.parametrize("leak, what", [
    ("open('/dev/null')", "descriptors"), ("b'x' * 300000", "memory"),
    ("_thread.start_new_thread(time.sleep, (600,))", "threads")])
def test_growth_is_caught(leak, what):
    script = f"import _thread, sys, time\nkept = [({leak}, print(flush=True)) for _ in sys.stdin]"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, bufsize=0) as child:
        footprint = Footprint(child.pid)
        for _ in range(3):
            child.stdin.write(b"\n")
            child.stdout.readline()
            footprint.sample()
    with pytest.raises(Mismatch, match=what):
        footprint.check()
