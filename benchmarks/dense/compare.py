"""Loss and gradient of a 784-128-10 network on 60,000 rows, against PyTorch on the same weights.

    cargo build --release -p pinnion-dense --example dense_benchmark
    python benchmarks/dense/compare.py target/release/examples/dense_benchmark cpu cuda

Both sides have their data on the device, and return the loss to the host. PyTorch runs with TF32 off. An error
is the larger of the loss's relative error and the gradient's in norm, against PyTorch in float64. The exit status is 1
if ours exceeds 1e-12 in float64.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

ROWS, INPUTS, HIDDEN, OUTPUTS = 60_000, 784, 128, 10
ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh}
PRECISIONS = {"f64": torch.float64, "f32": torch.float32}

Numbers = NDArray[np.float64]


def milliseconds(work: Callable[[], torch.Tensor]) -> float:
    """The median of at least seven runs and a third of a second."""
    work().item()
    times: list[float] = []
    while len(times) < 7 or sum(times) < 333:
        started = time.perf_counter()
        work().item()
        times.append((time.perf_counter() - started) * 1e3)
    return statistics.median(times)


def replayed(step: Callable[[], torch.Tensor]) -> Callable[[], torch.Tensor]:
    """`step` as a CUDA graph, which spares PyTorch the cost of launching its kernels one by one."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step()

    def replay() -> torch.Tensor:
        graph.replay()
        return loss

    return replay


def peer(data: dict[str, torch.Tensor], activation: str) -> tuple[list[float], Numbers]:
    """PyTorch's times, eager and on a GPU also as a graph, and its loss followed by its gradient."""
    model = nn.Sequential(nn.Linear(INPUTS, HIDDEN), ACTIVATIONS[activation](), nn.Linear(HIDDEN, OUTPUTS))
    model.to(data["params"])
    nn.utils.vector_to_parameters(data["params"].clone(), model.parameters())

    def step() -> torch.Tensor:
        model.zero_grad()
        loss = nn.functional.mse_loss(model(data["inputs"]), data["targets"], reduction="sum") * (0.5 / ROWS)
        loss.backward()
        return loss.detach()

    times, loss = [milliseconds(step)], step().item()
    gradient = torch.cat([parameter.grad.flatten() for parameter in model.parameters()])
    if gradient.is_cuda:
        times.append(milliseconds(replayed(step)))
    return times, np.append(loss, gradient.double().cpu().numpy())


def error(got: Numbers, want: Numbers) -> float:
    return float(np.maximum(abs(got[0] / want[0] - 1), np.linalg.norm(got[1:] - want[1:]) / np.linalg.norm(want[1:])))


def main(program: str, *devices: str) -> int:
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("highest")
    data = {
        "inputs": torch.rand(ROWS, INPUTS),
        "targets": torch.rand(ROWS, OUTPUTS),
        "params": 0.05 * torch.randn((INPUTS + 1) * HIDDEN + (HIDDEN + 1) * OUTPUTS),
    }
    exact: dict[str, Numbers] = {}
    agrees = True
    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads")
    print("| Device | Precision | Activation | ms | PyTorch ms (speed-up) | As a graph | Error | PyTorch's error |")
    print("|---|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, values in data.items():
            values.numpy().tofile(Path(folder, name))
        for device in devices:
            for precision, dtype in PRECISIONS.items():
                lines = subprocess.check_output([program, folder, device, precision], text=True).splitlines()
                placed = {name: values.to(device, dtype) for name, values in data.items()}
                for activation, ours in map(str.split, lines):
                    theirs, result = peer(placed, activation)
                    want = exact.setdefault(device + activation, result)
                    our_error = error(np.fromfile(Path(folder, activation)), want)
                    agrees &= precision != "f64" or our_error <= 1e-12
                    eager, graph, *_ = [f"{spent:.3g} ({spent / float(ours):.2f})" for spent in theirs] + [""]
                    errors = [f"{our_error:.1e}", f"{error(result, want):.1e}"]
                    cells = [device, precision, activation, f"{float(ours):.3g}", eager, graph, *errors]
                    print("|", " | ".join(cells), "|", flush=True)
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
