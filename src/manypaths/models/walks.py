"""Markets with no memory: geometric Brownian motion for prices, and the arithmetic random walk for levels."""

from dataclasses import KW_ONLY
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from manypaths.core.errors import InputError, ModelMismatch
from manypaths.core.market import MIN_ROWS
from manypaths.core.result import result
from manypaths.models.base import Model, Row, history_for
from manypaths.models.draws import fill_normal
from manypaths.models.dynamics import additive, refuse_steady
from manypaths.models.parameters import checked_start, cholesky, correlation_matrix, of_asset, per_asset
from manypaths.models.recursions import correlate, integrate, planes
from manypaths.models.shocks import apply_law, checked_law, describe_law


@result
class _Walk(Model):
    kind: ClassVar[str]

    mu: Any
    sigma: Any
    _: KW_ONLY
    start: Any = None
    correlation: Any = None
    df: float | None = None
    residuals: np.ndarray | None = None

    def __post_init__(self) -> None:
        sizes = [np.asarray(value, dtype=object).size for value in (self.mu, self.sigma, self.start)]
        assets = max(*sizes, *np.asarray(self.correlation, dtype=object).shape[:1])
        if assets == 1 and self.correlation is not None:
            raise InputError("correlation needs several assets. Give mu or sigma an entry for each.")
        self._settle(
            mu=per_asset("mu", self.mu, assets),
            sigma=per_asset("sigma", self.sigma, assets, 0, exclusive=True),
            start=checked_start(self.start, self.kind, assets),
            correlation=correlation_matrix(self.correlation, assets) if assets > 1 else None,
            **checked_law(self.df, self.residuals),
        )

    @classmethod
    def fit(cls, market: Any) -> Self:
        """Fit a `Market`, or a bare series or frame, keeping its drift, volatility and correlations."""
        market = history_for(cls.__name__, market, kind=cls.kind, least=MIN_ROWS)
        if market.kind != cls.kind:
            other = "RandomWalk" if market.kind == "levels" else "GBM"
            raise ModelMismatch(f"{cls.__name__} models {cls.kind}, and this market holds {market.kind}. Use {other}.")
        changes = np.diff(additive(market), axis=0)
        refuse_steady(changes, market)
        sigma = changes.std(axis=0, ddof=1)
        return cls(
            mu=changes.mean(axis=0) + cls._convexity(sigma),
            sigma=sigma,
            start=market.values[0],
            correlation=np.corrcoef(changes.T) if market.assets > 1 else None,
            history=market,
            notes=market.notes,
        )

    @classmethod
    def _convexity(cls, sigma: Any) -> Any:
        return sigma**2 / 2 if cls.kind == "prices" else 0.0

    @property
    def assets(self) -> int:
        return int(np.size(self.mu))

    @cached_property
    def _factor(self) -> np.ndarray:
        return cholesky(self.correlation)

    def fill(self, out: np.ndarray, rng: np.random.Generator) -> None:
        with planes(out, self.assets) as z:
            fill_normal(z, rng)
            if len(z) > 1:
                correlate(z.reshape(len(z), -1), self._factor)
            for asset, plane in enumerate(z):
                self._drive(plane, rng, asset)

    def _drive(self, z: np.ndarray, rng: np.random.Generator, asset: int = 0) -> None:
        """Turn standard normal draws into paths, in place."""
        apply_law(z, self.df, self.residuals)
        sigma = of_asset(self.sigma, asset)
        drift = of_asset(self.mu, asset) - self._convexity(sigma)
        integrate(z, self.kind, of_asset(self.start, asset), drift=drift, scale=sigma)

    def _rows(self) -> list[Row]:
        unit = "return" if self.kind == "prices" else "units"
        return [
            ("mu", self.mu, self._years(self.mu, 1, f"{unit} per period")),
            ("sigma", self.sigma, self._years(self.sigma, 0.5, f"{unit} per root period")),
            *(correlation_rows(self.correlation) if self.assets > 1 else []),
            ("shocks", describe_law(self.df, self.residuals), ""),
            ("start", self.start, f"({self.kind})"),
        ]


def correlation_rows(correlation: np.ndarray) -> list[Row]:
    pairs = correlation[np.triu_indices(len(correlation), 1)]
    return [("correlation", float(pairs.mean()), f"on average, from {pairs.min():.2f} to {pairs.max():.2f}")]


class GBM(_Walk):
    """Prices with independent returns, dS / S = mu dt + sigma dW. Time is counted in observations.

    Parameters
    ----------
    mu, sigma : float, or one for each asset
        Expected return per period and volatility per root period. Log prices drift by mu - sigma^2 / 2.
    start : float, or one for each asset, default 100
    correlation : float or matrix, optional
    df, residuals : optional
        Student-t shocks with these degrees of freedom, or shocks resampled from these values. Else normal.

    Examples
    --------
    >>> pair = GBM(mu=0.0003, sigma=[0.01, 0.02], correlation=0.6)
    >>> GBM.fit(pair.simulate(paths=1, steps=50_000)[0]).sigma.round(3).tolist()
    [0.01, 0.02]
    """

    kind = "prices"


class RandomWalk(_Walk):
    """Levels with independent changes. It takes the parameters of `GBM`, in units per period, and starts at 0.

    Examples
    --------
    >>> RandomWalk(mu=0, sigma=2, start=-5).simulate(paths=3, steps=10)[:, 0].tolist()
    [-5.0, -5.0, -5.0]
    """

    kind = "levels"
