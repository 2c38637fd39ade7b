"""Several assets, each with its own dynamics, whose shocks are joined by a Gaussian or Student-t copula."""

import math
from dataclasses import KW_ONLY, replace
from functools import cached_property
from typing import Any

import numpy as np

from manypaths.core.errors import InputError, ModelMismatch, one_of, real_number
from manypaths.core.market import Market
from manypaths.core.result import result
from manypaths.models import garch
from manypaths.models.base import Model, Row, history_for
from manypaths.models.dependence import fit_dependence, kernel_smoothed, nearest_correlation
from manypaths.models.draws import fill_normal
from manypaths.models.dynamics import additive, series_name
from manypaths.models.measures import correlations
from manypaths.models.ou import OU
from manypaths.models.parameters import cholesky, correlation_matrix
from manypaths.models.recursions import correlate, planes
from manypaths.models.reversion import MIN_ROWS, echo_of, fit_reversion
from manypaths.models.shocks import normal_to_mixing, t_to_normal
from manypaths.models.walks import GBM, RandomWalk, correlation_rows

_JOINABLE = (garch.GARCH, OU, GBM, RandomWalk)
_CLUSTER_T = 2.5
_MATCHING_VALUES, _MATCHING_ROUNDS = 500_000, 2
_NEAR_ONE = 0.999999


@result
class Copula(Model):
    """One model for each asset, with the same period's shocks joined by a copula.

    Parameters
    ----------
    models : a `GARCH`, `OU`, `GBM` or `RandomWalk` for each asset
        Each keeps its own dynamics and its own law of shocks.
    correlation : float or matrix
        Of the copula.
    df : float, optional
        Degrees of freedom of a Student-t copula, under which assets crash together. Gaussian if None.

    Examples
    --------
    >>> truth = Copula([GBM(0.0, 0.01), GBM(0.0, 0.02)], correlation=0.6, df=4)
    >>> model = Copula.fit(truth.simulate(paths=1, steps=5000)[0])
    >>> round(float(model.correlation[0, 1]), 1), round(model.df)
    (0.6, 4)
    """

    models: Any
    correlation: Any
    _: KW_ONLY
    df: float | None = None

    def __post_init__(self) -> None:
        models = tuple(self.models) if np.iterable(self.models) else ()
        if len(models) < 2 or not all(isinstance(model, _JOINABLE) and model.assets == 1 for model in models):
            raise InputError("models must list at least two one-asset models, each a GARCH, OU, GBM or RandomWalk.")
        if len({model.kind for model in models}) > 1:
            raise InputError("models mixes prices and levels. Give them all the same kind.")
        self._settle(
            models=models,
            correlation=correlation_matrix(self.correlation, len(models)),
            df=None if self.df is None else real_number("df", self.df, 1),
        )

    @classmethod
    def fit(cls, market: Any, *, family: str = "t", marginals: str = "empirical", dynamics: str = "auto") -> "Copula":
        """Fit a `Market`, or a bare frame of prices, with a column for each asset.

        `family` is "t" or "gaussian". `marginals` is "empirical" (each asset's own shocks) or "kernel" (smoothed).
        `dynamics` is "garch", "ou", "none", or "auto": GARCH for an asset whose volatility clusters or whose moves
        echo, else OU for levels that are shown to revert, else none.
        """
        family = one_of("family", family, ("t", "gaussian"))
        marginals = one_of("marginals", marginals, ("empirical", "kernel"))
        dynamics = one_of("dynamics", dynamics, ("auto", "garch", "ou", "none"))
        market = history_for("Copula", market, least=garch.MIN_ROWS if dynamics == "garch" else MIN_ROWS)
        if market.assets < 2:
            raise ModelMismatch("Copula joins several assets, and there is one. Pass more columns, or use GARCH.")
        if len(market) <= 2 * market.assets:
            raise ModelMismatch(
                f"{len(market):,} rows cannot settle the correlations of {market.assets:,} assets. Pass over two rows "
                "for each asset, or use BlockBootstrap."
            )
        models, shocks = [], []
        for asset, column in enumerate(market.values.T):
            try:
                model, z = _fit_asset(
                    Market(column, kind=market.kind, periods_per_year=market.periods_per_year), dynamics
                )
            except ModelMismatch as error:
                raise ModelMismatch(f"In {series_name(market, asset)}: {error}") from None
            models.append(replace(model, residuals=kernel_smoothed(z)) if marginals == "kernel" else model)
            shocks.append(z)
        correlation, df = fit_dependence(np.array(shocks), student=family == "t")
        notes = (*market.notes, *_gathered_notes(models, market))
        return _matched(cls(models, correlation, df=df, history=market, notes=notes), market)

    @property
    def kind(self) -> str:
        return str(self.models[0].kind)

    @property
    def assets(self) -> int:
        return len(self.models)

    @cached_property
    def _factor(self) -> np.ndarray:
        return cholesky(self.correlation)

    def fill(self, out: np.ndarray, rng: np.random.Generator) -> None:
        with planes(out, self.assets) as z:
            fill_normal(z, rng)
            correlate(z.reshape(len(z), -1), self._factor)
            if self.df is None:
                rng.bit_generator.random_raw()  # what the other branch uses, so that later draws stay common
            else:
                mixing = np.empty(z.shape[1:])
                fill_normal(mixing, rng)
                normal_to_mixing(mixing, self.df)
                z *= mixing
                t_to_normal(z, self.df)
            for model, plane in zip(self.models, z, strict=True):
                model._drive(plane, rng)

    def _rows(self) -> list[Row]:
        kinds = [type(model).__name__ for model in self.models]
        return [
            ("copula", "Gaussian" if self.df is None else f"Student-t with {self.df:.3g} degrees of freedom", ""),
            *correlation_rows(self.correlation),
            ("assets", ", ".join(f"{kinds.count(kind)} {kind}" for kind in dict.fromkeys(kinds)), "(see .models)"),
        ]


def _fit_asset(market: Market, dynamics: str) -> tuple[Any, np.ndarray]:
    """One asset's model, and its shocks in time order."""
    if dynamics == "garch":
        return garch.fit_garch(market, "resampled", None)
    x = additive(market)[:, 0]
    model: Any = (GBM if market.kind == "prices" else RandomWalk).fit(market)
    shocks, notes = np.diff(x), ("Paths do not revert to a mean.",) * (market.kind == "levels")
    reverts = dynamics == "auto" and market.kind == "levels" and fit_reversion(x).shown_at()
    if reverts or dynamics == "ou":
        try:
            model = OU.fit(market)
            shocks, notes = x[1:] - math.exp(-model.kappa) * x[:-1], model.notes
        except ModelMismatch:
            if dynamics == "ou":
                raise
    # Reversion that is too fast for an OU speed leaves an echo in the changes, and so goes to GARCH.
    if dynamics == "auto" and len(x) >= garch.MIN_ROWS and (_clusters(shocks) or echo_of(shocks)):
        try:
            return garch.fit_garch(market, "resampled", None)
        except ModelMismatch:
            notes += ("GARCH could not be fitted, so volatility is constant.",)
    return replace(model, residuals=shocks, notes=notes), shocks


def _gathered_notes(models: list[Any], market: Market) -> list[str]:
    """Each of the assets' notes once, with the columns that it concerns."""
    columns: dict[str, list[str]] = {}
    for model, name in zip(models, market.names, strict=True):
        for note in model.notes:
            columns.setdefault(note, []).append(repr(name))
    return [f"For {', '.join(names)}: {note}" for note, names in columns.items()]


def _matched(model: Copula, market: Market) -> Copula:
    """Move the copula's correlation until the paths have the history's, if they clearly do not.

    Real volatilities rise together more than those of joined GARCH models, whose paths would overstate diversification.
    """
    paths = min(max(_MATCHING_VALUES // market.values.size, 8), 64)

    def angles(values: np.ndarray) -> np.ndarray:
        moves = np.diff(np.log(values) if market.kind == "prices" else values, axis=1)
        return np.arctanh(correlations(moves.transpose(0, 2, 1)).clip(-_NEAR_ONE, _NEAR_ONE))

    wanted, matched = angles(market.values[None])[0], model
    for _ in range(_MATCHING_ROUNDS):
        drawn = angles(matched.simulate(paths=paths))
        gap = wanted - drawn.mean(axis=0)
        if matched is model and (gap**2).mean() <= 2 * drawn.var(axis=0, ddof=1).mean():
            return model
        moved = np.tanh(np.arctanh(matched.correlation.clip(-_NEAR_ONE, _NEAR_ONE)) + gap)
        matched = replace(model, correlation=nearest_correlation(moved))
    note = "Moved the copula's correlations from those of the shocks, so that the paths' own match the history's."
    return replace(matched, notes=(*model.notes, note))


def _clusters(shocks: np.ndarray) -> bool:
    """Whether the size of a shock follows that of the last ten."""
    size = np.abs(shocks - shocks.mean())
    size -= size.mean()
    products = size[10:] * np.convolve(size[:-1], np.ones(10), "valid")
    return bool(products.sum() > _CLUSTER_T * math.sqrt(products @ products))
