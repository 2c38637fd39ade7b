"""What column names say. They are matched as plain lower-case words."""

import functools
import re
from collections.abc import Iterable

_MONEY = r"( (usdt?|usdc|eur|gbp|jpy|chf|cad|aud|inr|nzd|hkd|sgd|cny|krw|brl|mxn|sek|nok|dkk|pln|try|zar|rub|btc|eth))?"
DATE = (
    r"(.* )?(dates?|datetime|time|timestamp)( .*)?|ts|dt|day|week|month|quarter|year|period|yyyymm(dd)?|unix|epoch"
    r"|fecha|datum|data"
)
STEP = r"step|t|bar|row|period|day|time|index|i|n|no|obs|unnamed 0"
TRIAL = r"(trial|strategy|config|configuration|run|variant|model|epoch)( (id|name|no|number))?|column"
SERIES = rf"{TRIAL}|id|name|label|symbol|ticker|asset|pair|variable"
RETURNS = r"((daily|monthly|weekly|net|strategy|portfolio|period|simple) )*(returns?|rets?)( (%|pct|percent))?"
EQUITY = rf"((total|account|portfolio|strategy) )?(equity|nav|balance)( curve)?{_MONEY}|(portfolio|account|total) value"
PROFIT = (
    r"((daily|net|realized|realised|closed|trade|total) )*(pnl|p l|pl|profit|profit loss|profit and loss|gain loss)"
    rf"( (net|abs|amount))?{_MONEY}"
)
RUNNING_PROFIT = rf"(cum|cumulative|running) {PROFIT}"
# What a backtester writes beside the one series that is its result.
BESIDE = (
    r"(cum|cumulative|running|gross|benchmark|drawdown|dd|log)( .*)?|positions?|signal|cash|exposure|leverage|turnover"
    r"|costs?|fees?|commissions?|slippage|trades|weight|holdings|shares|units|size|qty|quantity|price|open|high|low|close|volume"
)


@functools.lru_cache(maxsize=4096)
def words(name: str) -> str:
    """A name as plain words.

    >>> words("<ExitTime>"), words("Net P&L %"), words("PnL")
    ('exit time', 'net p l %', 'pnl')
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200].replace("PnL", "Pnl"))
    return " ".join(re.findall(r"[^\W_]+|[%#]", spaced.lower()))


def is_named(name: str, pattern: str) -> bool:
    """Whether a name, as plain words, is all of `pattern`."""
    return re.fullmatch(pattern, words(name)) is not None


def named(names: Iterable[str], pattern: str) -> list[str]:
    """The names that are all of `pattern`."""
    matches = re.compile(pattern).fullmatch
    return [name for name in names if matches(words(name))]
