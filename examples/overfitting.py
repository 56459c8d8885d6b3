"""Too little regularisation fits the noise, and too much fits nothing."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

from dualgap import SVC, plot, regularization_path

X, y = make_moons(120, noise=0.33, random_state=1)
path = regularization_path(SVC(gamma=1.0), X, y, values=np.logspace(-2, 5, 15), cv=5)
validation = path.validation_scores.mean(axis=1)
best = validation.argmax()

figure, axes = plt.subplots(1, 4, figsize=(14, 3.9), layout="constrained")
for ax, k, name in zip(axes, (0, best, -1), ("underfit", "best", "overfit"), strict=False):
    plot.decision_boundary(path.estimators[k], X, y, ax=ax)
    ax.set_title(f"{name}: C = {path.values[k]:.3g}, λ = {1 / (len(X) * path.values[k]):.1g}")
    print(f"{name}: training {path.train_scores[k]:.2f}, validation {validation[k]:.2f}")
plot.validation_curve(path, ax=axes[3])
figure.savefig("overfitting.png", dpi=85)
