"""The peer of gpu-many: seven Newton iterations on all the Poisson responses at once, in PyTorch.

The file is as for many_peer.R. The time is the median of the faster way to solve, from X and the
responses in host memory to the coefficients in host memory.
"""

import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

ITERATIONS = 7
ROUNDS = 7

Solver = Callable[[Tensor, Tensor], Tensor]


def solve_by_halves(side: Tensor, root: Tensor) -> Tensor:
    half = torch.linalg.solve_triangular(root, side, upper=False)
    return torch.linalg.solve_triangular(root.mT, half, upper=True)


def fit(host_x: Tensor, host_y: Tensor, ridge: float, solve: Solver) -> Tensor:
    x, y = host_x.cuda(), host_y.cuda()
    p = x.shape[1]
    rows, cols = torch.tril_indices(p, p, device=x.device)
    products = x[:, rows] * x[:, cols]
    place = torch.empty(p, p, dtype=torch.long, device=x.device)
    place[rows, cols] = place[cols, rows] = torch.arange(len(rows), device=x.device)

    def newton_step(weights: Tensor, gradient: Tensor) -> Tensor:
        hessians = (weights @ products).index_select(1, place.view(-1)).view(-1, p, p)
        hessians.diagonal(dim1=1, dim2=2).add_(ridge)
        root = torch.linalg.cholesky_ex(hessians).L
        return solve(gradient.unsqueeze(2), root).squeeze(2)

    xty = y @ x
    mu = y + 0.1
    beta = newton_step(mu, torch.xlogy(mu, mu) @ x)
    for _ in range(ITERATIONS - 1):
        torch.mm(beta, x.T, out=mu).exp_()
        beta += newton_step(mu, torch.addmm(xty - ridge * beta, mu, x, alpha=-1))
    return beta.cpu()


def median_ms(run: Callable[[], Tensor]) -> float:
    run()
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        run()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def main(path: str) -> None:
    numbers = torch.from_numpy(np.fromfile(path))
    n, p, count = (int(size) for size in numbers[:3])
    ridge = float(numbers[4])
    x = numbers[5 : 5 + n * p].view(p, n).T
    y = numbers[5 + n * p :].view(count, n)
    ms = min(
        median_ms(lambda: fit(x, y, ridge, torch.cholesky_solve)),
        median_ms(lambda: fit(x, y, ridge, solve_by_halves)),
    )
    np.append(ms, fit(x, y, ridge, solve_by_halves).numpy()).tofile(path)


if __name__ == "__main__":
    main(sys.argv[1])
