"""Pictures of models, searches and constrained problems.

Each function draws on the matplotlib axes `ax`, or on a new figure's, and returns those axes.
"""

from dualgap.plot.boundary import decision_boundary
from dualgap.plot.constrained import constrained_problem
from dualgap.plot.fits import convergence, margins, predictions
from dualgap.plot.saving import check_picture_path, save_fit_summary, save_picture
from dualgap.plot.shapley import shapley_summary
from dualgap.plot.tuning import (
    coefficient_path,
    elimination_curve,
    null_distribution,
    search_heatmap,
    validation_curve,
)
from dualgap.plot.weights import largest_weights, weight_images

__all__ = [
    "check_picture_path",
    "coefficient_path",
    "constrained_problem",
    "convergence",
    "decision_boundary",
    "elimination_curve",
    "largest_weights",
    "margins",
    "null_distribution",
    "predictions",
    "save_fit_summary",
    "save_picture",
    "search_heatmap",
    "shapley_summary",
    "validation_curve",
    "weight_images",
]
