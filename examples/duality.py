"""A problem and its dual: every value of the dual function is a lower bound on the optimum."""

import matplotlib.pyplot as plt
import numpy as np
import sympy

from dualgap import lagrange, plot

result = lagrange.minimize("x1^2 + x2^2", ["x1 - x2 = 3", "(x1 - 3)^2 + x2^2 <= 2"])
print(result)

figure, (left, right) = plt.subplots(1, 2, figsize=(10.5, 4.8), layout="constrained")
plot.constrained_problem(result, ax=left).set_title("Primal: the least feasible value is 5")

dual = sympy.lambdify(sympy.symbols("alpha beta"), result.dual_function)
alphas = np.linspace(0, 2, 200)
for beta, dashes in ((-3, "solid"), (-2, "dashed"), (-1, "dotted")):
    right.plot(alphas, dual(alphas, beta), color="#0072B2", linestyle=dashes, label=f"β = {beta}")
right.axhline(float(result.value), color="#D55E00", label="p* = 5")
right.set(xlabel="α", ylabel="dual function", title="Dual: never above 5, and 5 at α = 1/2, β = −3")
right.legend()
figure.savefig("duality.png", dpi=90)
