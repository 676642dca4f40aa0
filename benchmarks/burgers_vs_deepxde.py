"""Solve Burgers' equation with pinnion and with DeepXDE, at the settings its documentation gives, on the CPU.

python benchmarks/burgers_vs_deepxde.py [PINNION]

Needs deepxde and torch. Errors are relative to the Cole-Hopf solution.
"""

import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
VISCOSITY = 0.01 / np.pi
ROOT = Path(__file__).resolve().parent.parent


def cole_hopf(x: Array, t: Array) -> Array:
    nodes = np.linspace(-12, 12, 1201)
    origin = x[:, None] - 2 * np.sqrt(VISCOSITY * t)[:, None] * nodes
    exponent = -(nodes**2) - np.cos(np.pi * origin) / (2 * np.pi * VISCOSITY)
    weight = np.exp(exponent - exponent.max(axis=1, keepdims=True))
    return -(np.sin(np.pi * origin) * weight).sum(axis=1) / weight.sum(axis=1)


def with_pinnion(program: str, points: Array, tolerance: float) -> tuple[float, Array]:
    with tempfile.TemporaryDirectory() as folder:
        problem, table, model = ROOT / "examples/burgers.toml", f"{folder}/points.csv", f"{folder}/model"
        start = time.perf_counter()
        options = ["--device=cpu", f"--tolerance={tolerance}", f"--out={model}"]
        subprocess.run([program, "solve", problem, *options], stdout=subprocess.DEVNULL, check=True)
        seconds = time.perf_counter() - start
        np.savetxt(table, points, delimiter=",", header="x,t", comments="")
        text = subprocess.run([program, "predict", model, table], stdout=subprocess.PIPE, text=True, check=True).stdout
    return seconds, np.loadtxt(io.StringIO(text), delimiter=",", skiprows=1)[:, 2]


def with_deepxde(points: Array) -> tuple[float, Array]:
    os.environ["DDE_BACKEND"] = "pytorch"
    import deepxde as dde

    def residual(xt: Any, u: Any) -> Any:
        u_x, u_t = (dde.grad.jacobian(u, xt, j=j) for j in (0, 1))
        return u_t + u * u_x - VISCOSITY * dde.grad.hessian(u, xt)

    dde.config.set_random_seed(0)
    start = time.perf_counter()
    region = dde.geometry.GeometryXTime(dde.geometry.Interval(-1, 1), dde.geometry.TimeDomain(0, 0.99))
    conditions = [
        dde.icbc.DirichletBC(region, lambda _: 0, lambda _, on: on),
        dde.icbc.IC(region, lambda p: -np.sin(np.pi * p[:, :1]), lambda _, on: on),
    ]
    data = dde.data.TimePDE(region, residual, conditions, num_domain=2540, num_boundary=80, num_initial=160)
    model = dde.Model(data, dde.nn.FNN([2, 20, 20, 20, 1], "tanh", "Glorot normal"))
    for optimizer, settings, iterations in (("adam", {"lr": 1e-3}, 15000), ("L-BFGS", {}, None)):
        model.compile(optimizer, verbose=0, **settings)
        model.train(iterations=iterations, verbose=0)
    return time.perf_counter() - start, model.predict(points)[:, 0]


def main() -> None:
    program = sys.argv[1] if len(sys.argv) > 1 else str(ROOT / "target/release/pinnion")
    x, t = (axis.ravel() for axis in np.meshgrid(np.linspace(-1, 1, 256), np.linspace(0, 0.99, 100)))
    points, exact = np.stack([x, t], axis=1), cole_hopf(x, t)
    runs = {"pinnion": with_pinnion(program, points, 1e-4), "DeepXDE": with_deepxde(points)}
    for name, (seconds, u) in runs.items():
        print(f"{name}: {seconds:.1f} s, error {np.linalg.norm(u - exact) / np.linalg.norm(exact - exact.mean()):.1e}")
    print(f"pinnion is {runs['DeepXDE'][0] / runs['pinnion'][0]:.0f} times sooner")


if __name__ == "__main__":
    main()
