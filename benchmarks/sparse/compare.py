"""Time pinnion-sparse beside SciPy's splu, KLU and PyTorch, and print a Markdown table.

cargo build --release -p pinnion-sparse --example benchmark
cc -O2 benchmarks/sparse/klu.c -o target/klu -lklu -lm
python benchmarks/sparse/compare.py --klu target/klu --network 1138_bus.mtx rajat19.mtx
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from statistics import median_low
from typing import Any

# The peers' BLAS reads this as it loads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import scipy.io
import scipy.sparse as sp
from scipy.sparse.linalg import splu

Timing = dict[str, Any]
PARTS = ["random", "network", "poisson", "gpu"]
GPU_SYSTEMS = 10_000


def random_dominant(size: int) -> sp.csr_array:
    """10% full, off-diagonals uniform in [-1, 0], and a diagonal of 1.05 times their absolute sum."""
    random = np.random.default_rng(size)
    dense = -random.random((size, size)) * (random.random((size, size)) < 0.1)
    np.fill_diagonal(dense, 0)
    sums = -dense.sum(axis=1)
    np.fill_diagonal(dense, np.where(sums > 0, 1.05 * sums, 1))
    return sp.csr_array(dense)


def poisson(side: int, dimensions: int) -> sp.csr_array:
    line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return sp.csr_array(reduce(sp.kronsum, [line] * dimensions))


def median_seconds(run: Callable[[], object]) -> float:
    """The same rule as in the crate's benchmark."""
    times: list[float] = []
    while sum(times) <= 4 and (sum(times) <= 0.3 or len(times) < 3):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return median_low(times)


def time_splu(a: sp.csr_array) -> Timing:
    columns, b = a.tocsc(), np.random.default_rng(0).uniform(-1, 1, a.shape[0])
    x = np.empty_like(b)
    seconds = median_seconds(lambda: np.copyto(x, splu(columns).solve(b)))
    error = abs(b - a @ x).max() / (abs(a).sum(axis=1).max() * abs(x).max() + abs(b).max())
    return {"seconds_per_system": seconds, "backward_error": error}


def time_torch(a: sp.csr_array) -> Timing:
    import torch

    size = a.shape[0]
    scales = 1 + 0.1 * torch.rand(GPU_SYSTEMS, size, 1, dtype=torch.float64, device="cuda")
    dense = torch.from_numpy(a.toarray()).cuda() * scales
    b = 2 * torch.rand_like(scales) - 1
    x = torch.empty_like(b)

    def run() -> None:
        x.copy_(torch.linalg.solve(dense, b))
        torch.cuda.synchronize()

    run()
    seconds = median_seconds(run)
    sizes = dense.abs().sum(2).amax(1) * x.abs().amax((1, 2)) + b.abs().amax((1, 2))
    error = ((b - dense @ x).abs().amax((1, 2)) / sizes).max().item()
    return {"seconds_per_system": seconds / GPU_SYSTEMS, "backward_error": error}


def run_json(command: list[object], threads: int) -> Timing:
    """The program's line of JSON. With no threads given, it has them all."""
    environment = os.environ | {"RAYON_NUM_THREADS": str(threads)}
    return dict(json.loads(subprocess.check_output([str(word) for word in command], env=environment)))


def describe(timing: Timing) -> str:
    seconds = timing["seconds_per_system"]
    unit, name = (1, "s") if seconds >= 1 else (1e-3, "ms") if seconds >= 1e-3 else (1e-6, "µs")
    return f"{seconds / unit:.3g} {name} ({timing['backward_error']:.0e})"


def report(case: str, ours: Timing, peer: str, theirs: Timing) -> None:
    ratio = theirs["seconds_per_system"] / ours["seconds_per_system"]
    print(f"| {case} | `{ours['method']}` | {describe(ours)} | {peer} | {describe(theirs)} | {ratio:.1f} |", flush=True)


class Comparison:
    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.arguments, self.folder = arguments, folder

    def ours(self, mode: str, path: Path, systems: int = 1, device: str = "cpu", threads: int = 1) -> Timing:
        return run_json([self.arguments.benchmark.resolve(), mode, path, systems, device], threads)

    def save(self, a: sp.csr_array) -> Path:
        path = self.folder / "matrix.mtx"
        scipy.io.mmwrite(path, a, symmetry="general")
        return path

    def klu(self, path: Path, systems: int) -> Timing:
        a, binary = sp.csc_array(scipy.io.mmread(path, spmatrix=False)), self.folder / "matrix.bin"
        indices = np.concatenate([[a.shape[0], a.nnz], a.indptr, a.indices]).astype(np.int32)
        binary.write_bytes(indices.tobytes() + a.data.astype(np.float64).tobytes())
        return run_json([self.arguments.klu.resolve(), binary, systems], threads=1)

    def random(self) -> None:
        for size in [10, 20, 40, 50, 100, 200, 500, 1000]:
            a = random_dominant(size)
            report(f"Random, n = {size}", self.ours("once", self.save(a)), "`splu`", time_splu(a))

    def network(self) -> None:
        for path in self.arguments.network:
            report(f"`{path.stem}`, refactor and solve", self.ours("refactor", path, 8), "KLU", self.klu(path, 8))
            klu = self.klu(path, 1000)
            for threads in sorted({1, os.cpu_count() or 1}):
                ours = self.ours("batch", path, 1000, threads=threads)
                report(f"`{path.stem}`, batch, {threads} thread{'s' * (threads > 1)}", ours, "KLU", klu)

    def poisson(self) -> None:
        a = poisson(1000, 2)
        ours = self.ours("once", self.save(a))
        report(f"2-D Poisson, n = 10⁶, in {ours['peak_bytes'] / 1e9:.2f} GB", ours, "`splu`", time_splu(a))

    def gpu(self) -> None:
        a = random_dominant(500)
        for path in self.arguments.network[:1]:
            self.gpu_against_cpu(f"`{path.stem}`", path)
        resident = self.gpu_against_cpu("Random, n = 500", self.save(a))
        report("Random, n = 500, on the GPU", resident, "`torch.linalg.solve`", time_torch(a))
        path = self.save(poisson(100, 3))
        alone = self.ours("once", path, device="cuda")
        report("One 3-D Poisson, n = 10⁶, with transfers", alone, "ours, 1 thread", self.ours("once", path))

    def gpu_against_cpu(self, name: str, path: Path) -> Timing:
        cpu, peer = self.ours("batch", path, GPU_SYSTEMS, threads=0), f"ours, {os.cpu_count()} threads"
        resident = self.ours("resident", path, GPU_SYSTEMS, "cuda", threads=0)
        report(f"{name}, on the GPU", resident, peer, cpu)
        report(f"{name}, with transfers", self.ours("batch", path, GPU_SYSTEMS, "cuda", threads=0), peer, cpu)
        return resident


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--benchmark", type=Path, default=Path("target/release/examples/benchmark"))
    parser.add_argument("--klu", type=Path, default=Path("target/klu"))
    parser.add_argument("--network", type=Path, nargs="*", default=[], help="matrices; the first also runs on the GPU")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    arguments = parser.parse_args()
    print("| Case | Method | Ours (backward error) | Peer | Its time (backward error) | Ratio |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for part in arguments.only:
            getattr(Comparison(arguments, Path(folder)), part)()


if __name__ == "__main__":
    main()
