"""Why L1 sets weights to exactly 0: its ball has corners, and they lie on the axes."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

from dualgap import HingeClassifier, lagrange, plot, regularization_path

loss = "(w1 - 2)^2 + (w2 - 0.7)^2"
balls = {
    "L1: a diamond": ["-1 <= w1 + w2 <= 1", "-1 <= w1 - w2 <= 1"],
    "L2: a circle": ["w1^2 + w2^2 <= 1"],
}
figure, axes = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
for ax, (name, ball) in zip(axes, balls.items(), strict=False):
    result = lagrange.minimize(loss, ball)
    w1, w2 = (float(weight) for weight in result.solutions[0].point.values())
    plot.constrained_problem(result, limits=[(-1.3, 2.5), (-1.9, 1.9)], ax=ax)
    ax.set_title(f"{name}, w = ({w1:.2g}, {w2:.2g})")
    ax.get_legend().remove()

data = load_breast_cancer()
X, y = scale(data.data), data.target
path = regularization_path(HingeClassifier(penalty="l1"), X, y, values=np.logspace(-2.3, 0, 15))
plot.coefficient_path(path, feature_names=data.feature_names, ax=axes[2])
axes[2].set_title("L1 drops features one by one")
figure.savefig("sparsity.png", dpi=85)
