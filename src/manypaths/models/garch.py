"""Volatility that clusters: GARCH(1,1) and its asymmetric form, GJR."""

import math
import warnings
from dataclasses import KW_ONLY, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from manypaths.core.errors import InputError, ModelMismatch, one_of, real_number
from manypaths.core.market import Market
from manypaths.core.random import stream
from manypaths.core.result import result
from manypaths.models.base import Row, history_for
from manypaths.models.draws import fill_normal
from manypaths.models.dynamics import Driven, split
from manypaths.models.recursions import cluster, planes
from manypaths.models.reversion import echo_of
from manypaths.models.shocks import LAWS, apply_law, checked_law, describe_law

MIN_ROWS = 100
_VARIANCE_BAND = (0.9, 1.25)  # a median path's over the history's; tighter below, where it would flatter a Sharpe
_TRIAL_VALUES = 400_000
_MOST_PERSISTENT = 0.998  # beyond it, the variance of most paths withers while a few explode
_FEWEST_DF = 2.5


@result
class GARCH(Driven):
    """Moves mu + e whose variance follows h' = omega + (alpha + gamma [e < 0]) e^2 + beta h, from its long-run value.

    Parameters
    ----------
    omega, alpha, beta, gamma : float
        `omega` is in squared log returns (not percent) for prices, and in squared units for levels.
    mu : float
        Drift per period: of the log, for prices.
    echo : float
        Lag-1 autocorrelation of the moves.
    df, residuals : optional
        Student-t shocks with these degrees of freedom, or shocks resampled from these values. Else normal.
    kind, start, reversion, level
        Levels close the fraction `reversion` of their gap to `level` in each period.

    Examples
    --------
    >>> model = GARCH(omega=2e-6, alpha=0.08, beta=0.9)
    >>> round(model.sigma, 4), round(model.half_life)
    (0.01, 34)
    >>> round(GARCH.fit(model.simulate(paths=1, steps=20_000)[0]).beta, 1)
    0.9
    """

    derived = ("persistence", "sigma", "half_life")

    omega: float
    alpha: float
    beta: float
    _: KW_ONLY
    gamma: float = 0.0
    mu: float = 0.0
    echo: float = 0.0
    df: float | None = None
    residuals: np.ndarray | None = None

    def __post_init__(self) -> None:
        alpha = real_number("alpha", self.alpha, 0)
        self._settle(
            omega=real_number("omega", self.omega, 0, exclusive=True),
            alpha=alpha,
            beta=real_number("beta", self.beta, 0),
            gamma=real_number("gamma", self.gamma, -alpha),
            mu=real_number("mu", self.mu),
            echo=real_number("echo", self.echo, -1, 1, exclusive=True),
            **checked_law(self.df, self.residuals),
            **self._dynamics(1),
        )
        if self.persistence >= 1:
            raise InputError(
                f"The persistence, alpha + beta + the falling share of gamma, is {self.persistence:.4g}, so the "
                "variance has no long-run level. Lower alpha or beta until the sum is under 1."
            )

    @classmethod
    def fit(cls, market: Any, *, shocks: str = "resampled", asymmetric: bool | None = None) -> "GARCH":
        """Fit a `Market` or a bare series of prices with `arch`. Paths keep the history's drift.

        `shocks` is "normal", "t" or "resampled" (the history's own standardised residuals). `asymmetric` asks for
        GJR or for plain GARCH; by default BIC chooses. Levels revert only if the history is shown to.
        """
        market = history_for("GARCH", market, least=MIN_ROWS, single=True)
        return fit_garch(market, one_of("shocks", shocks, LAWS), asymmetric)[0]

    @cached_property
    def persistence(self) -> float:
        """The share of an excess of variance that is left a period later."""
        return self.alpha + self.beta + self.gamma * _downside(self.residuals)

    @property
    def half_life(self) -> float:
        """Periods until an excess of variance is expected to halve."""
        return math.log(0.5) / math.log(self.persistence) if self.persistence else 0.0

    @property
    def sigma(self) -> float:
        """The long-run deviation of one move."""
        return math.sqrt(self.omega / (1 - self.persistence) / (1 - self.echo**2))

    def fill(self, out: np.ndarray, rng: np.random.Generator) -> None:
        with planes(out, 1) as (z,):
            fill_normal(z, rng)
            self._drive(z, rng)

    def _drive(self, z: np.ndarray, rng: np.random.Generator) -> None:
        """Turn standard normal draws into paths, in place."""
        self._cluster(z)
        self._integrate(z[None], self.mu)

    def _cluster(self, z: np.ndarray) -> None:
        apply_law(z, self.df, self.residuals)
        cluster(z, self.omega / (1 - self.persistence), self.omega, self.alpha, self.gamma, self.beta, self.echo)

    def _rows(self) -> list[Row]:
        return [
            ("mu", self.mu, self._years(self.mu, 1, f"{self._unit} per period")),
            ("sigma", self.sigma, self._years(self.sigma, 0.5, f"{self._unit} per root period, in the long run")),
            ("omega", self.omega, f"squared {self._unit}"),
            ("alpha", self.alpha, ""),
            *([("gamma", self.gamma, "added to alpha after a fall")] if self.gamma else []),
            ("beta", self.beta, ""),
            ("half-life", self.half_life, "periods, of a burst of variance"),
            *([("echo", self.echo, "lag-1 autocorrelation")] if self.echo else []),
            ("shocks", describe_law(self.df, self.residuals), ""),
            *self._dynamics_rows(),
        ]


def fit_garch(market: Market, shocks: str, asymmetric: bool | None) -> tuple[GARCH, np.ndarray]:
    """The model, and the history's standardised shocks in time order."""
    if asymmetric not in (None, True, False):
        raise InputError(f"asymmetric must be True (GJR), False (plain GARCH) or None (choose), not {asymmetric!r}.")
    innovations, fields = split(market, echoing=True)
    moves = innovations[:, 0]
    drift, echo = moves.mean(), echo_of(moves)
    centred = moves - drift
    centred[1:] -= echo * centred[:-1]
    scale = centred.std()  # the optimiser needs numbers near 1
    fits = [estimate(centred / scale, gjr, shocks == "t") for gjr in (False, True) if asymmetric in (None, gjr)]
    steady = -len(moves) * (math.log(2 * math.pi) + 1) / 2  # the log-likelihood of a constant variance
    fits = [fit for fit in fits if fit.loglikelihood > steady - 1]
    if not fits:
        raise ModelMismatch(
            "The GARCH likelihood has no clear maximum. Look for stale prices or a bad tick, or use BlockBootstrap."
        )
    best = min(fits, key=lambda fit: fit.bic)
    found, z = best.params, np.asarray(best.std_resid)
    law = checked_law(max(found["nu"], _FEWEST_DF) if shocks == "t" else None, z if shocks == "resampled" else None)
    alpha = max(found["alpha[1]"], 0.0)
    gamma = max(found.get("gamma[1]", 0.0), -alpha)
    reaction = alpha + gamma * _downside(law["residuals"])
    omega, beta, shrink = max(found["omega"], 1e-6), max(found["beta[1]"], 0.0), 1.0
    if reaction + beta > _MOST_PERSISTENT:
        persistence = min(max(1 - omega, 0.0), _MOST_PERSISTENT)
        shrink = persistence / (reaction + beta)
        fields["notes"] += ("The estimated variance barely settles to a long-run level, so persistence was lowered.",)
    alpha, beta, gamma = alpha * shrink, beta * shrink, gamma * shrink
    # The likelihood's own mean favours calm periods, and can be several times what the history earned.
    model = GARCH(omega * scale**2, alpha, beta, gamma=gamma, mu=drift, echo=echo, **law, **fields)
    ratio = _typical_variance(model, len(moves)) / moves.var()
    if not _VARIANCE_BAND[0] <= ratio <= _VARIANCE_BAND[1]:
        note = "Scaled omega, so that the median path has the history's variance."
        model = replace(model, omega=model.omega / ratio, notes=(*model.notes, note))
    return model, z


def _typical_variance(model: GARCH, periods: int) -> float:
    """That of the median path. A few explosive paths can carry the long-run variance and leave the rest too calm."""
    z = np.empty((min(max(_TRIAL_VALUES // periods, 15), 255), periods + 1))
    fill_normal(z, stream(0, "typical variance"))
    model._cluster(z)
    return float(np.median(z[:, 1:].var(axis=1)))


def estimate(moves: np.ndarray, asymmetric: bool = False, student: bool = False) -> Any:
    """arch's maximum-likelihood fit, with a constant mean."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        from arch.univariate import ConstantMean, Normal, StudentsT

        warnings.simplefilter("ignore")
        law = StudentsT() if student else Normal()
        model = ConstantMean(moves, volatility=_process()(o=int(asymmetric)), distribution=law, rescale=False)
        fits = [model.fit(disp="off", show_warning=False, tol=1e-9, options={"maxiter": 300})]
        if fits[0].convergence_flag:  # at a boundary the line search can stall short of so fine a tolerance
            fits.append(model.fit(disp="off", show_warning=False, tol=1e-4))
        return max(fits, key=lambda fit: np.nan_to_num(fit.loglikelihood, nan=-math.inf))


@cache
def _process() -> Any:
    from arch.univariate import GARCH as Process

    class FromSampleVariance(Process):
        """Starts as Fiorentini, Calzolari and Panattoni's benchmark does, and as the paths do."""

        def compute_variance(self, parameters: Any, resids: Any, sigma2: Any, backcast: Any, var_bounds: Any) -> Any:
            return super().compute_variance(parameters, resids, sigma2, np.square(resids).mean(), var_bounds)

    return FromSampleVariance


def _downside(residuals: np.ndarray | None) -> float:
    """The share of the shocks' variance that comes from falls."""
    return 0.5 if residuals is None else float(np.mean(np.minimum(residuals, 0) ** 2))
