"""What the penalty decides, why the bias is spared, and which parameters are really the same."""

from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

from dualgap import SVC, HingeClassifier, multiclass_hinge_loss

X, y = load_wine(return_X_y=True)
X = scale(X)

print("Every larger multiple of a W with no loss has no loss. Only the penalty tells them apart.")
model = HingeClassifier(reg=1e-4, tol=1e-8).fit(X, y)
for factor in (1.01, 2, 10):
    terms = multiclass_hinge_loss(factor * model.coef_, X, y, b=factor * model.intercept_, reg=1e-4)
    print(f"  {factor:>4} W: hinge {terms.data_loss:g}, penalty {terms.penalty_loss:.5f}")

print("A penalised bias makes the answer depend on where the origin is.")
for penalised in (False, True):
    model = HingeClassifier(reg=0.1, penalize_intercept=penalised)
    scores = [model.fit(X[:, :1] + shift, y).score(X[:, :1] + shift, y) for shift in (0, 100)]
    print(f"  penalize_intercept={penalised}: accuracy {scores[0]:.2f}, shifted {scores[1]:.2f}")

print("With L2, the fit at (delta, reg) is delta times the fit at (1, reg * delta).")
wide = HingeClassifier(reg=0.01, delta=5, tol=1e-9).fit(X, y)
unit = HingeClassifier(reg=0.05, delta=1, tol=1e-9).fit(X, y)
print(f"  largest difference: {abs(wide.coef_ - 5 * unit.coef_).max():.0e}")

print("With two classes, reg is the binary SVM's 1 / (N * C).")
hinge = HingeClassifier(reg=0.05, tol=1e-9).fit(X, y == 1)
binary = SVC(kernel="linear", C=1 / (len(X) * 0.05), tol=1e-7).fit(X, y == 1)
print(f"  largest difference: {abs(hinge.coef_ - binary.coef_).max():.0e}")
