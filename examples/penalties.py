"""The templates that L2, L1, the elastic net and a max-norm constraint learn for each digit."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

from dualgap import HingeClassifier, plot

X, y = load_digits(n_class=5, return_X_y=True)
X = X / 16
lambda1, lambda2 = 0.005, 0.02
models = {
    "L2": HingeClassifier(reg=lambda2),
    "L1": HingeClassifier(reg=lambda1, penalty="l1"),
    "elastic net": HingeClassifier(
        reg=lambda1 + lambda2, penalty="elasticnet", l1_ratio=lambda1 / (lambda1 + lambda2)
    ),
    "max-norm 1": HingeClassifier(penalty=None, max_norm=1.0),
}
figure, axes = plt.subplots(2, 2, figsize=(11, 3.3), layout="constrained")
for ax, (name, model) in zip(axes.flat, models.items(), strict=True):
    plot.weight_images(model.fit(X, y), ax=ax)
    ax.set_title(f"{name}: {np.count_nonzero(model.coef_)} of {model.coef_.size} weights are not 0")
    print(f"{name}: accuracy {model.score(X, y):.3f}")
figure.savefig("penalties.png", dpi=90)
