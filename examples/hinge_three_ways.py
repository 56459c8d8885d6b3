"""The multiclass hinge loss three ways: two loops, one loop, and no loop.

    python examples/hinge_three_ways.py

All three return the mean over the rows of `Σ_{j ≠ y} max(0, f_j − f_y + delta)`, where `f = W x`,
and its gradient in `W`.
"""

import timeit
from functools import partial

import numpy as np

from dualgap import multiclass_hinge_loss


def with_two_loops(W, X, y, delta=1.0):
    """Follow the formula: each row, then each wrong class."""
    loss, gradient = 0.0, np.zeros(W.shape)
    for x, label in zip(X, y, strict=True):
        scores = W @ x
        for j in range(len(W)):
            shortfall = scores[j] - scores[label] + delta
            if j != label and shortfall > 0:
                loss += shortfall
                gradient[j] += x  # descent lowers the wrong class's score
                gradient[label] -= x  # and raises the right one's
    return loss / len(X), gradient / len(X)


def with_one_loop(W, X, y, delta=1.0):
    """Treat all of a row's classes at once."""
    loss, gradient = 0.0, np.zeros(W.shape)
    for x, label in zip(X, y, strict=True):
        scores = W @ x
        shortfalls = np.maximum(0, scores - scores[label] + delta)
        shortfalls[label] = 0
        slopes = (shortfalls > 0).astype(float)
        slopes[label] = -slopes.sum()
        loss += shortfalls.sum()
        gradient += np.outer(slopes, x)
    return loss / len(X), gradient / len(X)


def with_no_loop(W, X, y, delta=1.0):
    """Treat all rows at once too: one product gives the scores, and another the gradient."""
    result = multiclass_hinge_loss(W, X, y, delta=delta)
    return result.loss, result.grad_W


def main(rows=2000, features=300, classes=10):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(rows, features)), rng.integers(classes, size=rows)
    W = 0.05 * rng.normal(size=(classes, features))
    print(f"{rows:,} rows, {features} features, {classes} classes")
    for form in (with_two_loops, with_one_loop, with_no_loop):
        loss, gradient = form(W, X, y)
        seconds = min(timeit.repeat(partial(form, W, X, y), number=1, repeat=3))
        size = np.linalg.norm(gradient)
        print(f"{form.__name__:15} loss {loss:.9f}  gradient {size:.9f}  {1000 * seconds:7.1f} ms")


if __name__ == "__main__":
    main()
