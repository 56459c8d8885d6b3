"""A kernel SVM, and the two bounds that prove how close it is to the optimum."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_moons

from dualgap import SVC, plot

X, y = make_moons(200, noise=0.22, random_state=3)
model = SVC(C=5).fit(X, y)
print(model.certificate_)

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.6), layout="constrained")
plot.decision_boundary(model, X, y, ax=left).set_title("The fit")
plot.convergence(model, X, y, ax=right).set_title("The proof: the optimum lies between the curves")
figure.savefig("certified_fit.png", dpi=100)
