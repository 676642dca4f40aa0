"""Find a diffusivity from a million noisy measurements, and report the time, the memory and the error.

python benchmarks/many_measurements.py [PINNION]
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

LENGTH, DURATION, DIFFUSIVITY, NOISE, ROWS = 0.002, 3600, 3.2e-10, 0.01, 1_000_000
PROBLEM = f"""
fields = ["c"]
equations = ["c_t = D*c_xx"]
conditions = ["c = sin(pi*x/L) + 0.3*sin(3*pi*x/L) at t = 0", "c = 0 on boundary"]
domain = {{ x = [0, "L"], t = [0, {DURATION}] }}
define = {{ L = {LENGTH} }}
unknowns = {{ D = {{ guess = 1e-8, min = 0 }} }}
data = [{{ file = "measured.csv", sigma = {NOISE} }}]
"""


def main() -> None:
    program = Path(sys.argv[1] if len(sys.argv) > 1 else "target/release/pinnion").resolve()
    generator = np.random.default_rng(0)
    x, t = generator.uniform(0, LENGTH, ROWS), generator.uniform(0, DURATION, ROWS)
    c = generator.normal(0, NOISE, ROWS)
    for amplitude, wave in ((1, np.pi / LENGTH), (0.3, 3 * np.pi / LENGTH)):
        c += amplitude * np.sin(wave * x) * np.exp(-DIFFUSIVITY * wave**2 * t)
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(f"{folder}/measured.csv", np.stack([x, t, c], 1), "%.7g", ",", header="x,t,c", comments="")
        Path(folder, "problem.toml").write_text(PROBLEM)
        start = time.perf_counter()
        command = [str(program), "solve", "problem.toml", "--json", "--device=cpu"]
        result = json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout)
        seconds = time.perf_counter() - start
    found, megabytes = result["unknowns"]["D"], resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    deviations = (found["value"] - DIFFUSIVITY) / found["std"]
    print(f"{seconds:.1f} s, {megabytes:.0f} MB, D = {found['value']:.5e}, off by {deviations:.2f} deviations")


if __name__ == "__main__":
    main()
