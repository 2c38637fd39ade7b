"""The Ornstein-Uhlenbeck process."""

import math
from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from manypaths.core.errors import ModelMismatch, one_of, real_number, whole_number
from manypaths.core.market import KINDS
from manypaths.core.result import result
from manypaths.models.base import Model, Row, history_for
from manypaths.models.draws import fill_normal
from manypaths.models.dynamics import additive, refuse_steady
from manypaths.models.parameters import checked_start
from manypaths.models.recursions import integrate, planes
from manypaths.models.reversion import MIN_ROWS, SIGNIFICANCE, echo_of, fit_reversion, kappa_bias, shift_notes
from manypaths.models.shocks import apply_law, checked_law, describe_law


@result
class OU(Model):
    """Mean reversion, dx = kappa (mu - x) dt + sigma dW, stepped exactly. Time is counted in observations.

    Parameters
    ----------
    mu, kappa, sigma : float
        The mean, the speed per observation, and the volatility per root observation.
    start : float, optional
        The first value of every path; `mu` if None.
    kind : {"levels", "prices"}
        For prices the log reverts: `mu` and `start` are prices, and `sigma` is a log return.
    df, residuals : optional
        Student-t shocks with these degrees of freedom, or shocks resampled from these values. Else normal.
    sample_size : int, optional
        Each path draws its own parameters, as uncertain as estimates from this many observations.

    Examples
    --------
    >>> model = OU(mu=0.02, kappa=0.048, sigma=1.05)
    >>> round(model.half_life, 1), round(model.stationary_sd, 2)
    (14.4, 3.39)
    >>> round(OU.fit(model.simulate(paths=1, steps=100_000)[0]).kappa, 2)
    0.05
    """

    derived = ("half_life", "stationary_sd")

    mu: float
    kappa: float
    sigma: float
    _: KW_ONLY
    start: float | None = None
    kind: str = "levels"
    df: float | None = None
    residuals: np.ndarray | None = None
    sample_size: int | None = None

    def __post_init__(self) -> None:
        kind = one_of("kind", self.kind, KINDS)
        self._settle(
            kind=kind,
            mu=real_number("mu", self.mu, 0 if kind == "prices" else -math.inf, exclusive=True),
            kappa=real_number("kappa", self.kappa, 0, exclusive=True),
            sigma=real_number("sigma", self.sigma, 0, exclusive=True),
            start=None if self.start is None else checked_start(self.start, kind),
            sample_size=None if self.sample_size is None else whole_number("sample_size", self.sample_size, 2),
            **checked_law(self.df, self.residuals),
        )

    @classmethod
    def fit(
        cls, market: Any, *, shocks: str = "normal", uncertainty: bool = False, significance: float = SIGNIFICANCE
    ) -> "OU":
        """Fit a `Market` or a bare series of levels, with the speed corrected for bias.

        `shocks` is "normal" or "resampled" (the history's own residuals, fat tails included). With `uncertainty`,
        each path draws its own parameters. Raises `ModelMismatch` unless a unit root is rejected at `significance`.
        """
        shocks = one_of("shocks", shocks, ("normal", "resampled"))
        significance = real_number("significance", significance, 0, 1)
        market = history_for("OU", market, kind="levels", least=MIN_ROWS, single=True)
        x = additive(market)[:, 0]
        refuse_steady(np.diff(x)[:, None], market)
        fit, n = fit_reversion(x), len(x) - 1
        if fit.raw_phi < 2 / math.sqrt(n):
            raise ModelMismatch(
                f"The series forgets its level within one period (lag-1 correlation {fit.raw_phi:.2f}), so no OU "
                "speed can be measured. If these are returns or changes, pass the levels; else use BlockBootstrap."
            )
        kappa = -math.log(fit.raw_phi)
        kappa -= kappa_bias(kappa, n)
        if not fit.shown_at(significance) or kappa <= 0:
            raise ModelMismatch(
                f"The series shows no evidence of mean reversion (unit-root p = {fit.p_value:.2f}, corrected speed "
                f"{kappa:.2g} per period), and OU paths would invent an edge for a reversion rule. Use "
                f"{'GBM' if market.kind == 'prices' else 'RandomWalk (GBM for prices)'}, GARCH or BlockBootstrap."
            )
        in_logs = market.kind == "prices"
        notes = [*market.notes, f"A unit root is rejected (p = {fit.p_value:.2g}).", *shift_notes(x, "the series")]
        if echo := echo_of(fit.residuals):
            notes.append(
                f"The residuals have autocorrelation {echo:+.2f}, which OU lacks, so its speed is "
                f"{'too fast' if echo < 0 else 'too slow'} beyond one period. GARCH and BlockBootstrap keep both."
            )
        return cls(
            mu=math.exp(fit.level) if in_logs else fit.level,
            kappa=kappa,
            sigma=fit.residuals.std(ddof=2) / _step_deviation(kappa),
            start=market.values[0],
            kind=market.kind,
            residuals=fit.residuals if shocks == "resampled" else None,
            sample_size=n if uncertainty else None,
            history=market,
            notes=(*notes, *["Fitted to log prices, so that paths stay positive."] * in_logs),
        )

    @property
    def half_life(self) -> float:
        """Observations until a deviation from the mean is expected to halve."""
        return math.log(2) / self.kappa

    @property
    def stationary_sd(self) -> float:
        """The long-run standard deviation, in the units of the series (for prices, to first order)."""
        return self.sigma / math.sqrt(2 * self.kappa) * (self.mu if self.kind == "prices" else 1)

    def fill(self, out: np.ndarray, rng: np.random.Generator) -> None:
        with planes(out, 1) as (z,):
            fill_normal(z, rng)
            self._drive(z, rng)

    def _drive(self, z: np.ndarray, rng: np.random.Generator) -> None:
        """Turn standard normal draws into paths, in place."""
        apply_law(z, self.df, self.residuals)
        start = self.mu if self.start is None else self.start
        phi, scale = math.exp(-self.kappa), self.sigma * _step_deviation(self.kappa)
        if self.sample_size is None:
            integrate(z, self.kind, start, phi=phi, level=self.mu, scale=scale)
            return
        errors = rng.standard_normal((len(z), 3)) / math.sqrt(self.sample_size)
        for path, (speed, mean, size) in enumerate(errors.tolist()):
            own_phi = min(max(phi + speed * math.sqrt(1 - phi**2), 0), 1)  # at 1 the path is a random walk
            own_scale = scale * math.exp(size / math.sqrt(2))
            # An error in the intercept moves the mean by itself over 1 - phi.
            pull = mean * scale * (1 - own_phi) / -math.expm1(-self.kappa)
            integrate(z[path : path + 1], self.kind, start, phi=own_phi, level=self.mu, drift=pull, scale=own_scale)

    def _rows(self) -> list[Row]:
        unit = "log return" if self.kind == "prices" else "units"
        doubt = [("parameters", "drawn for each path", f"as if estimated from {self.sample_size} periods")]
        return [
            ("mu", self.mu, f"({self.kind})"),
            ("kappa", self.kappa, "per period"),
            ("sigma", self.sigma, f"{unit} per root period"),
            ("half-life", self.half_life, self._years(self.half_life, -1, "periods")),
            ("stationary sd", self.stationary_sd, "units"),
            ("shocks", describe_law(self.df, self.residuals), ""),
            *(doubt if self.sample_size else []),
        ]


def _step_deviation(kappa: float) -> float:
    """The deviation of one exact step, for sigma 1."""
    return math.sqrt(-math.expm1(-2 * kappa) / (2 * kappa))
