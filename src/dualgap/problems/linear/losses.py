"""The losses, each described by its dual variables `u`: the slopes of a row's loss in its scores.

A *separate* loss has one score per problem, and a *joint* loss one per class. Both solvers rest on
one operation, the proximal step

    u ← argmax  u·f − loss*(u) − inertia/2 · ‖u − previous u‖²

Scores and duals are laid out as parts × rows × width, and only the `live` parts are worked out.
"""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from dualgap.core.arrays import Floats, Mask
from dualgap.core.blocks import Block
from dualgap.problems.linear import joint, separate
from dualgap.problems.linear.joint import CRAMMER_SINGER, WESTON_WATKINS
from dualgap.problems.linear.separate import HINGE, TUBE

__all__ = ["CRAMMER_SINGER", "HINGE", "TUBE", "WESTON_WATKINS", "Loss"]


class Loss(NamedTuple):
    """The loss of several independent problems, its parts, on the same rows.

    Attributes
    ----------
    kind : `HINGE`, `TUBE`, `WESTON_WATKINS` or `CRAMMER_SINGER`
    squared : whether a separate loss is squared
    margin : the hinge's margin, or the tube's half width
    labels : for each part of a hinge, the class index that is positive, as float64
    boosts : for each part, a factor on the costs of the rows that have its label
    width : the number of scores in a part. A joint loss has only one part.
    """

    kind: int
    squared: bool
    margin: float
    labels: Floats
    boosts: Floats
    width: int = 1

    @classmethod
    def single(cls, kind: int, margin: float, *, squared: bool = False, width: int = 1) -> "Loss":
        """Return a loss of one part. For a hinge, class 1 is the positive one."""
        return cls(kind, squared, float(margin), np.ones(1), np.ones(1), width)

    def of_parts(self, parts: slice | Mask) -> "Loss":
        """Return the loss of some of the parts."""
        kind, squared, margin, labels, boosts, width = self
        return Loss(kind, squared, margin, labels[parts], boosts[parts], width)

    @property
    def _family(self) -> ModuleType:
        return separate if self.width == 1 else joint

    def respond(
        self,
        block: Block,
        scores: Floats,
        anchors: Floats,
        softness: Floats,
        live: Mask,
        move: tuple[Floats, Floats] | None = None,
    ) -> tuple[Floats, Floats]:
        """Return every row's proximal step from `anchors`, with an inertia of `softness / cost`.

        With `move = (change, steps)`, the scores are `scores + step · change`. The second result is
        then each part's slope, `Σ duals · change`. The duals of other parts are left unset.
        """
        change, steps = move or (scores, np.zeros(len(live)))
        duals = np.empty(scores.shape)
        args = scores, change, steps, anchors, softness, live, duals
        return duals, self._family.respond(self, block.y, block.costs, *args)

    def totals(
        self, block: Block, scores: Floats, duals: Floats, stretch: float, live: Mask
    ) -> Floats:
        """Return five sums for each part, as 5 × parts.

        They are the loss; the loss at `stretch · scores`; the linear and the quadratic term of
        `−loss*(duals)`; and `duals · scores`.
        """
        return self._family.totals(self, block.y, block.costs, scores, duals, stretch, live)

    def bends(self, block: Block, duals: Floats, live: Mask) -> Floats:
        """Return a row's cost where a dual is strictly between its bounds, and elsewhere 0.

        Only there does the proximal step follow the scores. Its derivative is `bend / softness`,
        with ½ added to the softness of a squared loss, and for a joint loss less the mean.
        """
        return self._family.bends(self, block.y, block.costs, duals, live)

    def flows(self, block: Block, duals: Floats) -> Floats:
        """Return sums of the duals, from which `shares` can tell how to balance them."""
        return self._family.flows(block.y, duals)

    def shares(self, flows: Floats) -> Floats:
        """Return how much of each flow to keep, so that each score's duals sum to 0.

        A free intercept demands that. Scaling down keeps every dual within its bounds.
        """
        return self._family.shares(flows)

    def balanced(self, block: Block, duals: Floats, shares: Floats) -> Floats:
        """Return `duals` with each flow cut to its share."""
        return self._family.balanced(block.y, duals, shares)
