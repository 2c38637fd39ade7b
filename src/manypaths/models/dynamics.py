"""The split of a history into dynamics and the innovations that drive them.

Resampling a spread's changes destroys its mean reversion, and resampling its levels invents some. So generators
model innovations: log returns for prices, AR(1) residuals for levels that are shown to revert, else plain changes.
"""

from dataclasses import field
from typing import Any

import numpy as np

from manypaths.core.errors import InputError, ModelMismatch, one_of
from manypaths.core.market import KINDS, Market
from manypaths.core.result import result
from manypaths.models.base import Model, Row
from manypaths.models.parameters import checked_start, of_asset, per_asset
from manypaths.models.recursions import integrate
from manypaths.models.reversion import beside_echo, fit_reversion, shift_notes


@result
class Driven(Model):
    """A model of innovations e, with x' = x + reversion (level - x) + e. For prices x is the log, and never reverts."""

    kind: str = field(default="prices", kw_only=True)
    start: Any = field(default=None, kw_only=True)
    reversion: Any = field(default=0.0, kw_only=True)
    level: Any = field(default=0.0, kw_only=True)

    def _dynamics(self, assets: int) -> dict[str, Any]:
        kind = one_of("kind", self.kind, KINDS)
        reversion = per_asset("reversion", self.reversion, assets, 0, 2)
        if kind == "prices" and np.any(reversion):
            raise InputError('Only levels can have reversion. Pass kind="levels", or use OU for reverting prices.')
        start, level = checked_start(self.start, kind, assets), per_asset("level", self.level, assets)
        return {"kind": kind, "start": start, "reversion": reversion, "level": level}

    def _integrate(self, planes: np.ndarray, drift: float = 0.0) -> None:
        for asset, plane in enumerate(planes):
            phi, level = 1 - of_asset(self.reversion, asset), of_asset(self.level, asset)
            integrate(plane, self.kind, of_asset(self.start, asset), phi=phi, level=level, drift=drift)

    @property
    def _unit(self) -> str:
        return "log return" if self.kind == "prices" else "units"

    def _dynamics_rows(self) -> list[Row]:
        pull = [("reversion", self.reversion, "of the gap closed per period"), ("level", self.level, "units")]
        return [*(pull if np.any(self.reversion) else []), ("start", self.start, f"({self.kind})")]


def additive(market: Market) -> np.ndarray:
    """(rows, assets) of values whose changes add up: log prices, or levels."""
    values = market.values.reshape(len(market), -1)
    return np.log(values) if market.kind == "prices" else values


def split(market: Market, *, echoing: bool = False) -> tuple[np.ndarray, dict[str, Any]]:
    """Innovations, (rows - 1, assets), and the fields of a `Driven` model that rebuilds the history from them.

    `echoing` says that the model will fit the innovations' own lag-1 dependence.
    """
    series = additive(market)
    innovations, found = np.diff(series, axis=0), []
    reversion, level = np.zeros((2, market.assets))
    for asset, x in enumerate(series.T if market.kind == "levels" else ()):
        fit, name = fit_reversion(x), series_name(market, asset)
        if echoing and fit.shown_at():
            fit = beside_echo(x, fit)
        if fit.shown_at():
            innovations[:, asset], reversion[asset], level[asset] = fit.residuals, 1 - fit.phi, fit.level
            found += [f"Paths of {name} revert, as it does (unit-root p = {fit.p_value:.2g}).", *shift_notes(x, name)]
        else:
            found.append(f"Paths of {name} do not revert: it is not shown to (unit-root p = {fit.p_value:.2g}).")
    refuse_steady(innovations, market)
    fields = {"kind": market.kind, "start": market.values[0], "reversion": reversion, "level": level}
    return innovations, {**fields, "history": market, "notes": (*market.notes, *found)}


def refuse_steady(innovations: np.ndarray, market: Market) -> None:
    """Moves that differ by rounding error alone would give paths with no risk, and any Sharpe."""
    rounding = 1e-14 * (np.abs(additive(market)).max(axis=0) + (market.kind == "prices"))
    for asset in np.flatnonzero(innovations.std(axis=0) <= rounding)[:1]:
        raise ModelMismatch(
            f"Every move of {series_name(market, asset)} is the same, so there is no randomness to imitate. "
            "Check that the column holds closes, not a row number, a date or an accrual."
        )


def series_name(market: Market, asset: int) -> str:
    return "the series" if market.assets == 1 else f"column {market.names[asset]!r}"
