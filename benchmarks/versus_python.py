#!/usr/bin/env python3
"""Time the Python package beside GeometricKernels, scikit-learn and GPyTorch, on the same arrays."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import geomatern as gm
import make_tasks
from harness import print_heading, print_row, score

Numbers = NDArray[np.float64]
# Fits points and standardised values, and gives the mean and sd of an observation at other points.
Solver = Callable[[Numbers, Numbers, Numbers], tuple[Numbers, Numbers]]
T = TypeVar("T")

NU, LENGTHSCALE = 1.5, 0.3


def timed(work: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def legendre_series(cosines: Numbers, terms: int = 100_000) -> Numbers:
    """The sphere's kernel from its definition. What the series leaves out is under 1e-12."""
    degrees = np.arange(terms)
    weights = (2 * degrees + 1) * (1 + degrees * (degrees + 1) * LENGTHSCALE**2 / (2 * NU)) ** (-NU - 1)
    return np.asarray(np.polynomial.legendre.legval(cosines, weights / weights.sum()))


def kernel_matrix() -> None:
    from geometric_kernels.kernels import MaternGeometricKernel
    from geometric_kernels.spaces import Hypersphere

    random = np.random.default_rng(0)
    a, b = (
        points / np.linalg.norm(points, axis=1, keepdims=True) for points in random.normal(size=(2, 2000, 3))
    )
    theirs, parameters = MaternGeometricKernel(Hypersphere(2)), {"nu": [NU], "lengthscale": [LENGTHSCALE]}
    programs: dict[str, Callable[[], Numbers]] = {
        "GeometricKernels": lambda: theirs.K({name: np.array(v) for name, v in parameters.items()}, a, b),
        # Building the kernel's table is part of the time.
        "geomatern": lambda: gm.Matern(gm.Sphere(2), nu=NU, lengthscale=LENGTHSCALE)(a, b),
    }
    # The closest pairs are the hardest, and the diagonal is a fair sample of the rest.
    rows, columns = np.tile(np.arange(2000), 2), np.concatenate([(a @ b.T).argmax(axis=1), np.arange(2000)])
    truth = legendre_series(np.sum(a[rows] * b[columns], axis=1))
    print_heading("2,000 by 2,000 sphere kernel", "seconds", "times as fast", "worst error")
    slowest = None
    for name, program in programs.items():
        runs = sorted((timed(program) for _ in range(3)), key=lambda run: run[0])
        seconds, matrix = runs[1]
        slowest = slowest or seconds
        print_row(
            name,
            f"{seconds:.4f}",
            f"{slowest / seconds:.0f}",
            f"{np.abs(matrix[rows, columns] - truth).max():.1e}",
        )


def with_geomatern(
    kernel: gm.Kernel, X: Numbers, y: Numbers, at: Numbers, **engine: Any
) -> tuple[Numbers, Numbers]:
    gp = gm.GaussianProcess(kernel, quiet=True, **engine).fit(X, y)
    mean, sd = gp.predict(at, return_std=True)
    return mean, np.hypot(sd, gp.noise_sd_)


def with_scikit_learn(X: Numbers, y: Numbers, at: Numbers) -> tuple[Numbers, Numbers]:
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

    kernel = ConstantKernel() * Matern(nu=NU) + WhiteKernel(0.01)
    mean, sd = GaussianProcessRegressor(kernel).fit(X, y).predict(at, return_std=True)
    return mean, sd


def gpytorch_model(base: Any, arguments: Callable[[Any], tuple[object, ...]], lengthscales: int = 1) -> Any:
    """A constant mean and a Matérn kernel, in one of GPyTorch's two kinds of model."""
    import gpytorch

    class Model(base):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__(*arguments(self))
            self.mean = gpytorch.means.ConstantMean()
            self.kernel = gpytorch.kernels.ScaleKernel(
                gpytorch.kernels.MaternKernel(NU, ard_num_dims=lengthscales)
            )

        def forward(self, x: Any) -> Any:
            return gpytorch.distributions.MultivariateNormal(self.mean(x), self.kernel(x))

    return Model()


def gpytorch_predictions(model: Any, likelihood: Any, at: Any) -> tuple[Numbers, Numbers]:
    import torch

    model.eval()
    likelihood.eval()
    with torch.no_grad():
        batches = [(p.mean, p.stddev) for p in (likelihood(model(batch)) for batch in at.split(1000))]
    mean, sd = (torch.cat(column).double().numpy() for column in zip(*batches, strict=True))
    return mean, sd


def with_exact_gpytorch(X: Numbers, y: Numbers, at: Numbers, *, is_tutorial: bool) -> tuple[Numbers, Numbers]:
    """As in its tutorial (float32, iterative solves, 50 steps of Adam), or by Cholesky and L-BFGS."""
    import gpytorch
    import torch

    dtype = torch.float32 if is_tutorial else torch.float64
    inputs, values, targets = (torch.tensor(array, dtype=dtype) for array in (X, y, at))
    likelihood = gpytorch.likelihoods.GaussianLikelihood()
    model = gpytorch_model(gpytorch.models.ExactGP, lambda _: (inputs, values, likelihood)).to(dtype)
    objective = gpytorch.mlls.ExactMarginalLogLikelihood(likelihood, model)
    adam = torch.optim.Adam(model.parameters(), lr=0.1)
    # It stops at a gain of 0.01 in the log likelihood, as geomatern does.
    lbfgs = torch.optim.LBFGS(
        model.parameters(), line_search_fn="strong_wolfe", tolerance_change=0.01 / len(y)
    )

    def loss() -> Any:
        model.zero_grad()
        value = -objective(model(inputs), values)
        value.backward()
        return value

    with (
        gpytorch.settings.max_cholesky_size(800 if is_tutorial else len(y)),
        gpytorch.settings.fast_pred_var(),
    ):
        for optimiser in [adam] * 50 if is_tutorial else [lbfgs]:
            optimiser.step(loss)
        return gpytorch_predictions(model, likelihood, targets)


def with_svgp_gpytorch(
    X: Numbers, y: Numbers, at: Numbers, *, inducing: int, epochs: int
) -> tuple[Numbers, Numbers]:
    """As in its tutorial: batches of 1024, Adam, and inducing points that move."""
    import gpytorch
    import torch

    torch.manual_seed(0)
    inputs, values, targets = (torch.tensor(array, dtype=torch.float32) for array in (X, y, at))
    belief = gpytorch.variational.CholeskyVariationalDistribution(inducing)
    start = inputs[torch.randperm(len(y))[:inducing]]
    model = gpytorch_model(
        gpytorch.models.ApproximateGP,
        lambda model: (gpytorch.variational.VariationalStrategy(model, start, belief),),
        lengthscales=X.shape[1],
    )
    likelihood = gpytorch.likelihoods.GaussianLikelihood()
    objective = gpytorch.mlls.VariationalELBO(likelihood, model, num_data=len(y))
    optimiser = torch.optim.Adam([*model.parameters(), *likelihood.parameters()], lr=0.01)
    for _ in range(epochs):
        for batch in torch.randperm(len(y)).split(1024):
            optimiser.zero_grad()
            (-objective(model(inputs[batch]), values[batch])).backward()
            optimiser.step()
    return gpytorch_predictions(model, likelihood, targets)


def compare(task: str, solvers: dict[str, Solver]) -> None:
    """Run each solver on unit vectors, and on time in units of the task's duration if it has any."""
    train, test = make_tasks.TASKS[task](0)

    def points(table: pd.DataFrame) -> Numbers:
        times = [(table.time - train.time.min()) / np.ptp(train.time)] if "time" in table else []
        return np.column_stack([gm.Sphere.points(table.lon, table.lat), *times])

    level, spread = train.value.mean(), train.value.std()
    arrays = points(train), ((train.value - level) / spread).to_numpy(float), points(test)
    print_heading(
        f"`{task}`: {len(train):,} rows, {len(test):,} predictions", "seconds", "RMSE", "CRPS", "coverage"
    )
    for name, solver in solvers.items():
        seconds, (mean, sd) = timed(partial(solver, *arrays))
        print_row(name, f"{seconds:.2f}", *score(test.value, level + spread * mean, spread * sd).cells())


def exact() -> None:
    solvers: dict[str, Solver] = {
        "geomatern, chord": partial(with_geomatern, gm.Matern(gm.Euclidean(3), NU), engine="exact"),
        "geomatern, sphere": partial(with_geomatern, gm.Matern(gm.Sphere(2), NU), engine="exact"),
        "scikit-learn": with_scikit_learn,
        "GPyTorch, Cholesky and L-BFGS": partial(with_exact_gpytorch, is_tutorial=False),
        "GPyTorch, as in its tutorial": partial(with_exact_gpytorch, is_tutorial=True),
    }
    compare("temperature", solvers)


def svgp() -> None:
    kernel = gm.Matern(gm.Euclidean(3), NU, time_scale=gm.Free(1))
    solvers: dict[str, Solver] = {
        f"geomatern, {count} points": partial(with_geomatern, kernel, engine="svgp", features=count)
        for count in (1024, 1536)
    }
    solvers["GPyTorch, 512 points, 4 epochs"] = partial(with_svgp_gpytorch, inducing=512, epochs=4)
    compare("waves", solvers)


def main() -> None:
    cases = {"kernel": kernel_matrix, "exact": exact, "svgp": svgp}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases))
    chosen = parser.parse_args().cases
    peers = ["geometric_kernels", "scikit-learn", "gpytorch", "torch"]
    print(f"geomatern {gm.__version__},", ", ".join(f"{peer} {version(peer)}" for peer in peers))
    for case in chosen:
        print()
        cases[case]()


if __name__ == "__main__":
    main()
