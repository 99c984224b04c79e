"""The sums that views add to Psi (eq. 22), kept apart so that each is weighed by its own error."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

MOST_TERMS = 5
"""Beyond this many views, the two that showed least become one, and share a pose error."""


class Terms(NamedTuple):
    """Integrals over the surface that each view added, for monomials m and unit normals n.

    Attributes:
        moments: Of m m' (views, terms, terms). The first entry is the area.
        couplings: Of m n' (views, terms, 3).
        facings: Of n n' (views, 3, 3).
        noises: Of the variance of the sensor's points, times the area of one (views,).
    """

    moments: np.ndarray
    couplings: np.ndarray
    facings: np.ndarray
    noises: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, normals: np.ndarray, areas: np.ndarray, noise: float) -> Terms:
        """Return the term of one view, from the monomials and normals of its patches."""
        weighted = areas * rows.T
        facing = (areas * normals.T) @ normals
        sums = weighted @ rows, weighted @ normals, facing, noise * areas.sum()
        return cls(*(each[None] for each in sums))

    @property
    def areas(self) -> np.ndarray:
        """The area of each term."""
        return self.moments[:, 0, 0]

    def joined(self, other: Terms) -> Terms:
        """Return both sets of terms, as no more than `MOST_TERMS`."""
        both = Terms(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))
        if len(both.areas) <= MOST_TERMS:
            return both
        least, second = np.argsort(both.areas)[:2]
        for sums in both:
            sums[second] += sums[least]
        return Terms(*(np.delete(sums, least, axis=0) for sums in both))

    def substituted(self, change: np.ndarray) -> Terms:
        """Return the terms for the monomials `change @ m`."""
        moments = change @ self.moments @ change.T
        return self._replace(moments=moments, couplings=change @ self.couplings)

    def weighed(self, weights: np.ndarray, pose_error: float) -> tuple[np.ndarray, ...]:
        """Return the weighted sums of m m' and m n', and the part of the first that shifts explain.

        That part is the Schur complement that takes each view's unknown shift out of its term.
        """
        terms, shifts = self.moments.shape[1], weights[:, None, None] * pose_error**2
        answers = np.linalg.solve(shifts * self.facings + np.eye(3), self.couplings.swapaxes(1, 2))
        pulls = (weights[:, None, None] * shifts * self.couplings).swapaxes(0, 1).reshape(terms, -1)
        moments = (weights @ self.moments.reshape(len(weights), -1)).reshape(terms, terms)
        couplings = (weights @ self.couplings.reshape(len(weights), -1)).reshape(terms, 3)
        return moments, couplings, pulls @ answers.reshape(-1, terms)
