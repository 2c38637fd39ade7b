"""What every built-in generator shares."""

import dataclasses
import html
from typing import Any, ClassVar

import numpy as np

from manypaths.core.errors import InputError, ModelMismatch
from manypaths.core.market import Market, as_market
from manypaths.core.result import Result, plain, result
from manypaths.models.simulation import simulate

Row = tuple[str, Any, str]  # name, value, unit


class Summarised(Result):
    """A result that shows itself as the text of `summary`."""

    def summary(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.summary())}</pre>"


@result
class Model(Summarised):
    """A frozen generator. `dataclasses.replace` gives an edited copy that draws the same random numbers."""

    bulky: ClassVar[tuple[str, ...]] = ("residuals",)  # fields that `to_dict` gives only with the arrays

    history: Market | None = dataclasses.field(default=None, kw_only=True)
    notes: tuple[str, ...] = dataclasses.field(default=(), kw_only=True)

    @property
    def assets(self) -> int:
        return 1

    def fill(self, out: np.ndarray, rng: np.random.Generator) -> None:
        """Fill `out`, (paths, steps) or (paths, steps, assets), using only `rng`. Step 0 is the start."""
        raise NotImplementedError

    def simulate(
        self,
        *,
        paths: int = 1000,
        steps: int | None = None,
        seed: int = 0,
        workers: int | None = None,
        executor: Any = None,
    ) -> np.ndarray:
        """Paths in the units of the history: (paths, steps) or (paths, steps, assets), with the start at step 0."""
        return simulate(self, paths=paths, steps=steps, seed=seed, workers=workers, executor=executor)  # type: ignore[arg-type]

    def summary(self) -> str:
        """The parameters with their units, and the notes."""
        origin = "" if self.history is None else f" fitted to {len(self.history):,} {self.history.kind}"
        rows = [(name, shown(value), unit) for name, value, unit in self._rows()]
        width = max(len(name) for name, _, _ in rows)
        lines = [f"  {name:<{width}}  {value} {unit}".rstrip() for name, value, unit in rows]
        return "\n".join([type(self).__name__ + origin, *lines, *(f"  Note: {note}" for note in self.notes)])

    def to_dict(self, *, arrays: bool = False) -> dict[str, Any]:
        """The parameters as strict-JSON data. `arrays=True` adds the samples that the model draws from."""
        names = [part.name for part in dataclasses.fields(self) if part.name != "history"]
        data = {"type": type(self).__name__, "kind": getattr(self, "kind", None), "assets": self.assets}
        for name in (*names, *self.derived):
            if name not in self.bulky:
                data[name] = plain(getattr(self, name))
            elif arrays:
                data[name] = getattr(self, name)
        return data

    def _rows(self) -> list[Row]:
        raise NotImplementedError

    def _settle(self, **checked: Any) -> None:
        """Store checked parameters, read-only."""
        if not (self.history is None or isinstance(self.history, Market)):
            raise InputError("history must be an mp.Market or None. To build a model from data, call its fit.")
        vars(self).update(checked, notes=tuple(self.notes))
        Result.__post_init__(self)

    def _years(self, value: Any, power: float, unit: str) -> str:
        """`unit`, with the value scaled by periods-per-year to this power where the calendar is known."""
        if self.history is None or self.history.periods_per_year is None:
            return unit
        scaled = shown(value * self.history.periods_per_year**power)
        return f"{unit} ({scaled} {'years' if power < 0 else 'a year'})"


def history_for(model: str, data: Any, *, kind: str = "prices", least: int, single: bool = False) -> Market:
    """The market that a model is fitted to, if it is long enough and of the right width."""
    market = as_market(data, kind)
    if len(market) < least:
        raise ModelMismatch(f"{model} needs at least {least} rows, and there are {len(market)}. Pass a longer history.")
    if single and market.assets > 1:
        raise ModelMismatch(
            f"{model} models one series, and there are {market.assets}. Pass one column, or use Copula or "
            "BlockBootstrap for several assets."
        )
    return market


def shown(value: Any) -> str:
    if isinstance(value, np.ndarray | list | tuple):
        return f"[{', '.join([*map(shown, value[:6]), *['...'] * (len(value) > 6)])}]"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
