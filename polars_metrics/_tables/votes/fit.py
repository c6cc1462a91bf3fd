"""The Bradley-Terry model, fitted to the counts of one segment."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Codes: TypeAlias = NDArray[np.int64]

_MOST_ROUNDS, _LAST_STEP = 2000, 1e-10
# The clusters' totals are taken in blocks of about this many numbers.
_BLOCK = 2_000_000


@dataclass(frozen=True, eq=False)
class Games:
    """Rows of counts, from the first model's side. Models are numbered from 0 to `size`."""

    size: int
    first: Codes
    second: Codes
    wins: Floats
    ties: Floats
    losses: Floats

    @property
    def played(self) -> Floats:
        return self.wins + self.ties + self.losses

    def by_model(self, of_first: Floats, of_second: Floats) -> Floats:
        own = np.bincount(self.first, of_first, self.size)
        return (own + np.bincount(self.second, of_second, self.size)).astype(np.float64)

    def table(self, values: Floats) -> Floats:
        """The sums of some values, with a row for the first model and a column for the second."""
        sums = np.bincount(self.first * self.size + self.second, values, self.size**2)
        return sums.reshape(self.size, self.size).astype(np.float64)

    def chances(self, strengths: Floats) -> Floats:
        return _logistic(strengths[self.first] - strengths[self.second])

    @property
    def points(self) -> Floats:
        """What each model scored against each other."""
        return self.table(self.wins + self.ties / 2) + self.table(self.losses + self.ties / 2).T


@dataclass(frozen=True, eq=False)
class Fit:
    # In log odds, with a mean of 0.
    strengths: Floats
    # The inverse of the information.
    bread: Floats
    # For each pair of models, the games that Firth's penalty adds as half a win and half a loss.
    added: Floats

    @staticmethod
    def of(points: Floats, *, is_penalised: bool) -> "Fit":
        """By Newton's steps, which are cut short where they would leap."""
        size, played = len(points), points + points.T
        strengths = np.zeros(size)
        for _ in range(_MOST_ROUNDS):
            chances = _logistic(strengths[:, None] - strengths)
            information = played * chances * (1 - chances)
            # Adding one number to every strength changes nothing, so that direction is pinned.
            pin = information.sum() / size**2
            bread = np.linalg.inv(_over_pairs(information) + pin) - 1 / (pin * size**2)
            added = information * variances_of_gaps(bread) * is_penalised
            step = bread @ (points + added / 2 - (played + added) * chances).sum(axis=1)
            if (longest := np.abs(step).max()) < _LAST_STEP:
                return Fit(strengths - strengths.mean(), bread, added)
            caution = 1 + np.divide(added, played, where=played > 0, out=0 * added).max()
            strengths = strengths + step / max(longest, 1) / caution
        raise ArithmeticError(
            "bradley_terry: the fit did not settle. Check that `weights` counts votes."
        )

    def covariance(self, games: Games, clusters: Codes) -> Floats:
        """The sandwich estimate. A row whose cluster is below 0 holds independent votes."""
        p, is_alone = games.chances(self.strengths), clusters < 0
        squares = games.wins * (1 - p) ** 2 + games.ties * (0.5 - p) ** 2 + games.losses * p**2
        alone = games.table(squares * is_alone)
        chances = _logistic(self.strengths[:, None] - self.strengths)
        of_added = self.added * (chances**2 + (1 - chances) ** 2) / 2
        meat = _over_pairs(alone + alone.T + of_added)
        if not is_alone.all():
            residuals = games.wins + games.ties / 2 - games.played * p
            meat = meat + _of_clusters(games, residuals, clusters)
        covariance: Floats = self.bread @ meat @ self.bread
        return covariance


def independent_units(games: Games, clusters: Codes) -> Floats:
    """How many clusters of equal size each model's votes are worth, by Kish's formula."""
    if clusters.max() < 0:
        return np.full(games.size, np.inf)
    together, alone = games.played * (clusters >= 0), games.played * (clusters < 0)
    codes = np.concatenate([clusters * games.size + side for side in (games.first, games.second)])
    cells, places = np.unique(codes, return_inverse=True)
    sizes = np.bincount(places, np.tile(together, 2))
    squares = np.bincount(cells % games.size, sizes**2, games.size) + games.by_model(alone, alone)
    return games.by_model(games.played, games.played) ** 2 / squares


def variances_of_gaps(covariance: Floats) -> Floats:
    own = np.diag(covariance)
    variances: Floats = (own[:, None] + own - 2 * covariance).clip(0)
    return variances


def reached(links: NDArray[np.bool_], start: int) -> NDArray[np.bool_]:
    """The models to which some chain of links leads from one of them."""
    found: NDArray[np.bool_] = np.arange(len(links)) == start
    new = found
    while new.any():
        new = links[new].any(axis=0) & ~found
        found = found | new
    return found


def chains(links: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Whether some chain of links leads from each model to each other, or to itself."""
    if reached(links, 0).all() and reached(links.T, 0).all():
        return np.ones_like(links)
    found = links | np.eye(len(links), dtype=bool)
    # Each product doubles the length of the chains.
    while ((longer := (x := found.astype(np.float32)) @ x > 0) != found).any():
        found = longer
    return found


def _of_clusters(games: Games, residuals: Floats, clusters: Codes) -> Floats:
    """The sum of the outer products of each cluster's residuals by model."""
    order, size = np.argsort(clusters), games.size
    step, meat = max(_BLOCK // size, 1), np.zeros((size, size))
    for start in range(0, clusters.max() + 1, step):
        rows = order[slice(*np.searchsorted(clusters, [start, start + step], sorter=order))]
        places, count = (clusters[rows] - start) * size, min(step, clusters.max() + 1 - start)
        gained, lost = (
            np.bincount(places + side[rows], residuals[rows], count * size)
            for side in (games.first, games.second)
        )
        totals = (gained - lost).reshape(count, size)
        meat += totals.T @ totals
    return meat


def _over_pairs(weights: Floats) -> Floats:
    """The sum over the pairs of weight times x xT, where x is 1 and -1 at the two models."""
    total: Floats = np.diag(weights.sum(axis=1)) - weights
    return total


def _logistic(log_odds: Floats) -> Floats:
    chances: Floats = (1 + np.tanh(log_odds / 2)) / 2
    return chances
