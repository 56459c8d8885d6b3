"""One outlier decides a hard margin, and a soft margin can pay to ignore it."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_blobs

from dualgap import SVC, plot

X, y = make_blobs(40, centers=[(-1.6, -1), (1.6, 1)], cluster_std=0.6, random_state=2)
X, y = np.vstack([X, [(-0.9, 0.5)]]), np.append(y, 1)

figure, axes = plt.subplots(1, 3, figsize=(12, 3.6), layout="constrained")
for ax, C in zip(axes, (np.inf, 1000, 1), strict=True):
    model = SVC(kernel="linear", C=C).fit(X, y)
    width = 2 / np.linalg.norm(model.coef_)
    plot.decision_boundary(model, X, y, ax=ax)
    name = "hard margin" if np.isinf(C) else f"C = {C:,}"
    ax.set(title=f"{name}: width {width:.2f}", aspect="equal")
    print(f"C = {C}: margin width {width:.2f}, {len(model.support_)} support vectors")
figure.savefig("soft_margin.png", dpi=90)
