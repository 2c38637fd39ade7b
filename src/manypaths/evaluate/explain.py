"""The audit's rules, each with its reason in plain words, and what to do next."""

from dataclasses import dataclass

from manypaths.core.result import Verdict
from manypaths.evaluate.gate import MIN_ACTIVE, MIN_PERIODS, Policy, Rule, chance, combined, status_of
from manypaths.stats.luck import LuckResult
from manypaths.stats.pbo import PBOResult
from manypaths.stats.sharpe import DSR_HURDLE, DSRResult

RECORD, LUCK, PBO, DSR, SHARPE, RUIN, COVER = "record", "luck test", "PBO", "DSR", "Sharpe", "ruin", "blend cover"


@dataclass(frozen=True)
class Case:
    """The evidence on the winner, or on the blend."""

    is_blend: bool
    periods: int
    active: int
    ruined: bool
    missing: int  # trials that a blend cannot include
    hurdle: str
    luck: LuckResult
    pbo: PBOResult | None
    dsr: DSRResult

    def rules(self, policy: Policy) -> tuple[Rule, ...]:
        rules = [self._record(), self._luck(policy), self._pbo(policy), self._dsr(policy)]
        if policy.min_sharpe is not None:
            sharpe, least = self.dsr.sharpe, policy.min_sharpe
            reason = f"The Sharpe is {sharpe:.2f}, and the policy asks for at least {least:g}."
            rules.append(Rule(SHARPE, status_of(sharpe >= least), True, sharpe, least, reason))
        if self.ruined:
            rules.append(
                Rule(RUIN, Verdict.FAIL, True, None, None, f"The {self.who} lost all its capital in one period.")
            )
        if self.is_blend and self.missing:
            reason = f"A blend must cover every trial, and {self.missing:,} have no returns on these dates."
            rules.append(Rule(COVER, Verdict.INCONCLUSIVE, True, self.missing, 0, reason))
        return tuple(rule for rule in rules if rule is not None)

    @property
    def who(self) -> str:
        return "blend" if self.is_blend else "winner"

    def _record(self) -> Rule | None:
        if self.periods < MIN_PERIODS:
            reason = f"The record has {self.periods} periods, and a verdict needs at least {MIN_PERIODS}."
            return Rule(RECORD, Verdict.INCONCLUSIVE, True, self.periods, MIN_PERIODS, reason)
        if self.active < MIN_ACTIVE:
            reason = (
                f"The {self.who} is in the market in {self.active} periods, and a verdict needs at least {MIN_ACTIVE}."
            )
            reason += " Every trial that does trade loses." * (self.active == 0)
            return Rule(RECORD, Verdict.INCONCLUSIVE, True, self.active, MIN_ACTIVE, reason)
        return None

    def _luck(self, policy: Policy) -> Rule:
        luck = self.luck
        p, sharpe = (luck.blend_p_value, luck.blend_sharpe) if self.is_blend else (luck.p_value, luck.sharpe)
        figure = "Sharpe after exposure to the benchmark" if luck.against_benchmark else "Sharpe"
        search = "one trial" if luck.trials == 1 else f"a search of {luck.trials:,} such trials"
        passed = p <= policy.max_luck_p
        reason = (
            f"Luck {'does not' if passed else 'could'} explain it: with no edge over {self.hurdle}, {search} matches "
            f"the {self.who}'s {figure} ({sharpe:.2f}) {chance(p)} of the time. The bar is {luck.critical_sharpe:.2f}."
        )
        if sharpe <= 0:
            reason = f"The {self.who} does not beat {self.hurdle}: its {figure} is {sharpe:.2f}."
        return Rule(LUCK, status_of(passed), True, p, policy.max_luck_p, reason)

    def _pbo(self, policy: Policy) -> Rule:
        if self.pbo is None or self.is_blend:
            why = "A blend chooses nothing" if self.is_blend else "There is only one trial to choose from"
            return Rule(PBO, Verdict.NOT_RUN, False, None, policy.max_pbo, f"{why}, so PBO does not apply.")
        value, passed = self.pbo.value, self.pbo.value < policy.max_pbo
        reason = (
            f"The choice of parameters {'holds up' if passed else 'does not hold up'}: the best trial on half the "
            f"history beats the median on the other half in {1 - value:.0%} of splits "
            f"({'regime-stratified ' * self.pbo.stratified}PBO {value:.2f}, where the limit is {policy.max_pbo:g})."
        )
        return Rule(PBO, status_of(passed), True, value, policy.max_pbo, reason)

    def _dsr(self, policy: Policy) -> Rule:
        least = DSR_HURDLE if policy.min_dsr is None else policy.min_dsr
        value, binds = self.dsr.value, policy.min_dsr is not None
        reason = f"The Deflated Sharpe Ratio is {value:.3f}, {'below' if value < least else 'at or above'} {least:g}."
        return Rule(DSR, status_of(value >= least), binds, value, least, reason)


def verdict_of(rules: tuple[Rule, ...]) -> Verdict:
    """Too short a record is inconclusive whatever the other rules say."""
    return Verdict.INCONCLUSIVE if rules[0].name == RECORD else combined(rule.status for rule in rules if rule.binds)


def reasons_for(rules: tuple[Rule, ...]) -> tuple[str, ...]:
    """The rules that decided it first, then the others that bind, then what a disagreement means."""
    if rules[0].name == RECORD:
        return (rules[0].reason,)
    binding = sorted((rule for rule in rules if rule.binds), key=lambda rule: rule.status == Verdict.PASS)
    luck, pbo, dsr = (next(rule for rule in rules if rule.name == name) for name in (LUCK, PBO, DSR))
    real, reasons = luck.status == Verdict.PASS, [rule.reason for rule in binding]
    if real and pbo.status == Verdict.FAIL:
        reasons.append("The two tests disagree because the edge looks real but the choice among the trials does not.")
    if not real and pbo.status == Verdict.PASS:
        reasons.append("A low PBO says only that the ranking is stable; about half of pure noise gets one too.")
    if real and dsr.status == Verdict.FAIL and not dsr.binds:
        reasons.append(f"{dsr.reason} It does not bind here, since it rejects most real edges too.")
    if not real and dsr.status == Verdict.PASS:
        reasons.append(f"{dsr.reason} It ignores autocorrelation and any benchmark, which the luck test allows for.")
    return tuple(reasons)


def next_step(rules: tuple[Rule, ...], blend_passes: bool, cash_hurdle: bool) -> str:
    stopped = {rule.name for rule in rules if rule.binds and rule.status != Verdict.PASS}
    if RECORD in stopped:
        return "Get a longer record, or a rule that trades more often, before drawing any conclusion."
    if not stopped:
        exposure = " If it is mostly long a rising market, audit it against that market too." * cash_hurdle
        return f"Test it on synthetic paths, under stress and walk-forward (manypaths run), then on paper.{exposure}"
    if blend_passes:
        return (
            'Do not trade the winner. The equal-weight blend of all trials passes: put it forward with select="blend".'
        )
    if RUIN in stopped:
        return "Cut the position size, and count the new version as a new trial."
    if stopped == {COVER}:
        return "Put the winner forward instead, or supply the returns of every trial on the same dates."
    if LUCK in stopped:
        return "Do not trade it. More tuning only raises the bar: bring a different idea, or data that it has not seen."
    if PBO in stopped:
        return "Do not trade these parameters. Fix them on other grounds and test them on data that they have not seen."
    return "It misses this policy's own thresholds. Gather a longer record before trading it."
