"""Runs the fuzz targets. Each has a directory of seeds, where a .hex file stands for its bytes."""
import re
import subprocess
import tempfile
from pathlib import Path

from qa.rig import process

SEEDS = Path(__file__).parent / "seeds"
TARGETS = sorted(path.name for path in SEEDS.iterdir())


def seed_bytes(path: Path) -> bytes:
    """In a .hex file, # starts a comment and 00*8 is eight zeroes."""
    if path.suffix != ".hex":
        return path.read_bytes()
    words = (word.partition("*") for word in re.sub("#.*", "", path.read_text()).split())
    return b"".join(bytes.fromhex(digits) * int(times or 1) for digits, _, times in words)


def fuzz(target: str, corpus: Path, *flags: str) -> "subprocess.CompletedProcess[str]":
    """Adds to the corpus, and leaves an input that fails beside it."""
    corpus.mkdir(parents=True, exist_ok=True)
    for seed in (SEEDS / target).iterdir():
        (corpus / seed.name).write_bytes(seed_bytes(seed))
    with tempfile.TemporaryDirectory() as scratch:
        return subprocess.run(
            [process.BUILD / "fuzz/qa" / f"fuzz_{target}", "-max_len=4096", "-timeout=60",
             f"-artifact_prefix={corpus}-", *flags, corpus], text=True, errors="replace",
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            env={**process.ENVIRONMENT, "TMPDIR": scratch, "G_SLICE": "always-malloc",
                 "G_DEBUG": "fatal-criticals"})
