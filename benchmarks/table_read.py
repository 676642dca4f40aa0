"""Compares the CPU time of reading a million rows with that of numpy.loadtxt.

cargo build --release -p pinnion-table --example sum_table
python benchmarks/table_read.py target/release/examples/sum_table
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROWS = 1_000_000
REPEATS = 5
# Name, number format, separator, decimal mark. NumPy reads the same file with decimal points.
FORMS = [
    ("commas, 6 digits", "%.6g", ",", "."),
    ("commas, 17 digits", "%.17g", ",", "."),
    ("spaces, 19 digits", "%.18e", " ", "."),
    ("semicolons and decimal commas, 6 digits", "%.6g", ";", ","),
]


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_pair(program: str, ours: Path, theirs: Path, separator: str) -> tuple[float, float]:
    """CPU seconds of our whole process and of the loadtxt call alone, which must agree on the sums."""
    start = children_seconds()
    sums = subprocess.run([program, ours], check=True, capture_output=True, text=True).stdout
    our_seconds = children_seconds() - start
    start = time.process_time()
    values = np.loadtxt(theirs, delimiter=separator, skiprows=1)
    their_seconds = time.process_time() - start
    np.testing.assert_allclose([float(line) for line in sums.split()], values.sum(axis=0), rtol=1e-9)
    return our_seconds, their_seconds


def main(program: str) -> None:
    values = np.random.default_rng(0).uniform(-1, 2, (ROWS, 3))
    print(f"NumPy {np.__version__}; median CPU seconds of {REPEATS} runs")
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ours.csv"), Path(folder, "theirs.csv")
        for name, number_format, separator, mark in FORMS:
            np.savetxt(theirs, values, number_format, separator, header=separator.join("xtu"), comments="")
            ours.write_text(theirs.read_text().replace(".", mark))
            pairs = [time_pair(program, ours, theirs, separator) for _ in range(REPEATS)]
            mine, peer = (statistics.median(seconds) for seconds in zip(*pairs, strict=True))
            print(f"{name}: pinnion {mine:.3f}, loadtxt {peer:.3f}, ratio {mine / peer:.2f}")


if __name__ == "__main__":
    main(sys.argv[1])
