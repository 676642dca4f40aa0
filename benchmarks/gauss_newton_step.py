"""Time one Gauss-Newton step beside the two library calls that no such step can do without.

python benchmarks/gauss_newton_step.py [ROWS]
"""

import json
import statistics
import subprocess
import sys
import time

import numpy as np
from scipy.linalg import blas, lapack

WIDTHS = "24,24,24,24"


def scipy_milliseconds(parameters: int, rows: int) -> float:
    jacobian = np.asfortranarray(np.random.default_rng(0).normal(size=(parameters, rows)))
    times = []
    for _ in range(9):
        start = time.perf_counter()
        lapack.dpotrf(blas.dsyrk(1.0, jacobian, lower=1), lower=1, overwrite_a=1, clean=0)
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times)


def main() -> None:
    rows = sys.argv[1] if len(sys.argv) > 1 else "5000"
    example = ["cargo", "run", "--quiet", "--release", "--example", "step_time", "--"]
    lines = subprocess.run([*example, "cpu", WIDTHS, rows], stdout=subprocess.PIPE, check=True).stdout.splitlines()
    result = json.loads(lines[-1])
    ours, theirs = result["ms"]["step"], scipy_milliseconds(result["parameters"], int(rows))
    print(f"pinnion {ours:.0f} ms, dsyrk and dpotrf {theirs:.0f} ms, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
