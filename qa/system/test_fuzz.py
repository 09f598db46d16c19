"""Each parser takes its seeds, and some thousands of mutations of them."""
import pytest

from qa.fuzz import TARGETS, fuzz

RUNS = 10000


@pytest.mark.parametrize("target", TARGETS)
def test_a_short_round(target, tmp_path):
    result = fuzz(target, tmp_path / "corpus", "-seed=1", f"-runs={RUNS}")
    assert result.returncode == 0, result.stdout
    assert f"Done {RUNS} runs" in result.stdout
