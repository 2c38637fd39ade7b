"""A textbook spread: in at two stationary deviations, out at the mean, on 1,000 five-year paths."""

import manypaths as mp

spread = mp.models.OU(mu=0.02, kappa=0.048, sigma=1.05)
rule = {"entry": 2, "exit": 0, "mean": spread.mu, "sd": spread.stationary_sd}
setting = {"params": rule, "paths": 1000, "steps": 1250, "periods_per_year": 252}

print(mp.synthetic_backtest(mp.strategies.mean_reversion, spread, **setting))

edits = [
    mp.Scenario(f"{name} {value}", model={name: value}) for name, value in {"sigma": 2, "kappa": 0.01, "mu": 1}.items()
]
print(mp.stress_test(mp.strategies.mean_reversion, spread, scenarios=edits, **setting))

print(mp.optimal_exits(spread, entry=spread.mu - 2 * spread.stationary_sd))
