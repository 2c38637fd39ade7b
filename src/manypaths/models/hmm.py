"""Gaussian regime switching: a hidden Markov model."""

import math
from dataclasses import KW_ONLY
from functools import cached_property
from typing import Any

import numpy as np

from manypaths.core.errors import InputError, ModelMismatch, whole_number
from manypaths.core.market import as_market
from manypaths.core.result import result
from manypaths.core.table import frozen
from manypaths.models.base import Row, history_for
from manypaths.models.baum_welch import decode, estimate, log_likelihood
from manypaths.models.draws import Chain, fill_normal
from manypaths.models.dynamics import Driven, additive, split
from manypaths.models.parameters import array, initial_law, probabilities
from manypaths.models.recursions import planes, switch

_MOST_STATES = 8
_PER_PARAMETER = 10  # moves wanted for each free parameter
_FLEETING = 5  # periods


@result
class HMM(Driven):
    """Normal moves whose mean and deviation depend on a hidden regime, which follows a Markov chain.

    Parameters
    ----------
    transitions : array, (regimes, regimes)
        Row i holds the probabilities of the regime that follows regime i.
    mu, sigma : one for each regime
        Mean and deviation per period: of log returns for prices, of changes for levels.
    initial : array, optional
        The probability of each regime at the start. By default the chain's long-run one.
    kind, start, reversion, level
        Levels close the fraction `reversion` of their gap to `level` in each period.

    Examples
    --------
    >>> truth = HMM([[0.99, 0.01], [0.03, 0.97]], mu=[0.0005, -0.001], sigma=[0.01, 0.03])
    >>> model = HMM.fit(truth.simulate(paths=1, steps=5001)[0])
    >>> model.sigma.round(2).tolist(), model.regimes.shape
    ([0.01, 0.03], (5000,))
    """

    derived = ("durations",)

    transitions: np.ndarray
    mu: Any
    sigma: Any
    _: KW_ONLY
    initial: Any = None

    def __post_init__(self) -> None:
        transitions = probabilities("transitions", self.transitions, 2)
        mu, sigma = array("mu", self.mu, 1), array("sigma", self.sigma, 1)
        if not len(mu) == len(sigma) == len(transitions) == transitions.shape[1]:
            raise InputError(
                f"transitions has shape {transitions.shape}, mu {len(mu)} entries and sigma {len(sigma)}. "
                "Give each regime one row, one column, one mu and one sigma."
            )
        if sigma.min() <= 0:
            raise InputError(f"sigma must be above 0 in every regime, not {sigma.min():g}.")
        initial = None if self.initial is None else initial_law(self.initial, transitions)
        self._settle(transitions=transitions, mu=mu, sigma=sigma, initial=initial, **self._dynamics(1))

    @classmethod
    def fit(cls, market: Any, *, states: int = 2) -> "HMM":
        """Fit a `Market` or a bare series of prices with `states` regimes, numbered from the calmest.

        Paths keep the history's drift and variance. Levels revert only if the history is shown to.
        """
        states = whole_number("states", states, 2, _MOST_STATES)
        parameters = states * (states + 1)
        market = history_for(f"An HMM of {states} regimes", market, least=_PER_PARAMETER * parameters, single=True)
        innovations, fields = split(market)
        moves = innovations[:, 0]
        centre, scale = moves.mean(), moves.std()
        fit = estimate((moves - centre) / scale, states)
        if fit is None:
            raise ModelMismatch(f"The history does not fill {states} regimes. Ask for fewer states, or use GARCH.")
        gain = fit.log_likelihood + len(moves) * (math.log(2 * math.pi) + 1) / 2
        mu, sigma = fit.mu, fit.sigma
        if 2 * gain < (parameters - 2) * math.log(len(moves)):
            # Means fitted to noise would give the paths trends, and a trend rule an edge.
            mu, sigma = np.zeros(states), np.hypot(mu, sigma)
            fields["notes"] += ("One regime fits as well (by BIC), so these may be noise. They were given one mean.",)
        elif (briefest := 1 / (1 - np.diag(fit.transitions).min())) < _FLEETING:
            fields["notes"] += (f"A regime lasts only {briefest:.1f} periods: it marks single moves, not spells.",)
        order = np.argsort(sigma)
        return cls(fit.transitions[np.ix_(order, order)], centre + scale * mu[order], scale * sigma[order], **fields)

    @property
    def durations(self) -> np.ndarray:
        """The expected periods in one spell of each regime."""
        with np.errstate(divide="ignore"):
            return 1 / (1 - np.diag(self.transitions))

    @cached_property
    def regimes(self) -> np.ndarray:
        """The likeliest regime of each move of the history. It is hindsight: stratify by it, never trade on it."""
        return frozen(self.decode())

    def decode(self, market: Any = None) -> np.ndarray:
        """The likeliest sequence of regimes (Viterbi), one for each move of `market`; by default, of the history."""
        return decode(*self._evidence(market))

    def log_likelihood(self, market: Any = None) -> float:
        """Of the moves of `market` (log returns, for prices); by default, of the history's."""
        return log_likelihood(*self._evidence(market))

    def _evidence(self, market: Any) -> tuple[np.ndarray, ...]:
        market = self._market(market)
        x = additive(market)[:, 0]
        moves = np.diff(x) - self.reversion * (self.level - x[:-1])
        return moves, *(np.array(part) for part in (self._chain.initial, self.transitions, self.mu, self.sigma))

    def _market(self, market: Any) -> Any:
        if market is None and self.history is None:
            raise InputError("This HMM was not fitted to a history. Pass a market to decode or log_likelihood.")
        market = as_market(self.history if market is None else market, self.kind)
        if market.kind != self.kind or market.assets > 1:
            raise InputError(f"This HMM models one series of {self.kind}, not {market!r}. Fit another.")
        return market

    @cached_property
    def _chain(self) -> Chain:
        return Chain(initial_law(self.initial, self.transitions), self.transitions)

    def fill(self, out: np.ndarray, rng: np.random.Generator) -> None:
        with planes(out, 1) as z:
            states = np.empty(z.shape[1:], np.uint32)
            self._chain.fill(states, rng)
            fill_normal(z, rng)
            switch(z.reshape(-1), states.reshape(-1), self.mu, self.sigma)
            self._integrate(z)

    def _rows(self) -> list[Row]:
        return [
            ("mu", self.mu, self._years(self.mu, 1, f"{self._unit} per period")),
            ("sigma", self.sigma, self._years(self.sigma, 0.5, f"{self._unit} per root period")),
            ("spell", self.durations, "periods"),
            ("share", initial_law(None, self.transitions), "of the time"),
            *self._dynamics_rows(),
        ]
