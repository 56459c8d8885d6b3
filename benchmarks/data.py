"""Generated data sets, each as `X, y`."""

import numpy as np
import scipy.sparse as sp


def clusters(rows, features, classes=2, spread=1.0):
    """Return one round cloud a class. The classes overlap more as `spread` grows."""
    rng = np.random.default_rng(0)
    y = rng.permutation(rows) % classes
    centres = rng.normal(size=(classes, features)) * 2 / np.sqrt(features) / spread
    return centres[y] + rng.normal(size=(rows, features)), y


def mixture(rows, features, classes=2, seed=0):
    """Return 30 overlapping clouds near a subspace of at most 16 dimensions, dealt to classes."""
    rng, rank = np.random.default_rng(seed), min(features, 16)
    cloud = rng.integers(30, size=rows)
    centres = rng.standard_normal((30, rank)) * 16 / rank
    hidden = centres[cloud] + rng.standard_normal((rows, rank))
    axes = np.linalg.qr(rng.standard_normal((features, rank)))[0].T
    noise = rng.standard_normal((rows, features)) / np.sqrt(features)
    return hidden @ axes + noise, cloud % classes


def words(rows, features, classes=2, seed=0):
    """Return sparse documents of 40 words, whose frequencies follow Zipf's law."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(rows) % classes
    shifts = y[:, None] * (rng.random((rows, 40)) < 0.5)
    columns = ((features ** rng.random((rows, 40))).astype(int) + shifts) % features
    places = np.arange(rows).repeat(40), columns.ravel()
    return sp.csr_matrix((np.full(columns.size, 40**-0.5), places), (rows, features)), y
