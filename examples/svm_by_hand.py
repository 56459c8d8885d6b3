"""A hard-margin SVM on four points, solved by its KKT conditions and then by `SVC`."""

import numpy as np

from dualgap import SVC, lagrange

X = np.array([[0, 0], [2, 2], [2, 0], [3, 0]])
y = np.array([-1, -1, 1, 1])

constraints = [f"{label}*({a}*w1 + {c}*w2 + b) >= 1" for (a, c), label in zip(X, y, strict=True)]
print(lagrange.minimize("(w1^2 + w2^2)/2", constraints))

model = SVC(kernel="linear", C=np.inf, tol=1e-9).fit(X, y)
alpha = np.zeros(len(X))
alpha[model.support_] = abs(model.dual_coef_[0])
print(f"\nSVC: w = {model.coef_[0].round(6)}, b = {model.intercept_[0]:.6g}, α = {alpha.round(6)}")
