"""Path generators against their fastest peers. Each setup returns (ours, peer, compare).

Two libraries never share random numbers, so `compare` checks that both draw from the same law. Where a peer stops
at returns or uniforms, ours still goes on to prices, and `compare` takes them back.
"""

from functools import partial

import numpy as np

from manypaths.models import GARCH, GBM, HMM, OU, BlockBootstrap, Copula, MarkovChain

PATHS, STEPS, BLOCK = 10_000, 1_250, 21
TRANSITIONS = np.array([[0.97, 0.02, 0.01], [0.03, 0.94, 0.03], [0.02, 0.05, 0.93]])
COMPARED = 2_000  # paths


def returns(prices):
    return np.diff(np.log(prices), axis=1)


def lagged(x, lag=1):
    return (x[:, lag:] * x[:, :-lag]).mean(axis=1)


def same_law(statistics, ours_as=np.asarray, peer_as=np.asarray):
    """A `compare` that holds the mean of each statistic, over paths, within five standard errors."""

    def compare(ours, peer):
        assert np.size(ours) == np.size(peer), f"{np.shape(ours)} against {np.shape(peer)}"
        ours, peer = (read(np.reshape(x, ours.shape)[:COMPARED]) for read, x in ((ours_as, ours), (peer_as, peer)))
        gaps = {}
        for name, statistic in statistics.items():
            a, b = statistic(ours), statistic(peer)
            gaps[name] = abs(a.mean() - b.mean()) / np.sqrt((a.var() + b.var()) / len(a))
            assert gaps[name] < 5, f"{name}: {a.mean():.6g} against {b.mean():.6g}"
        return f"{', '.join(gaps)} within {max(gaps.values()):.1f} standard errors"

    return compare


MOMENTS = {"mean": lambda x: x.mean(axis=1), "variance": lambda x: x.var(axis=1)}
MEMORY = {**MOMENTS, "autocovariance": lagged}
CLUSTERS = {**MOMENTS, "clustering": lambda x: lagged(np.abs(x))}


def drawing(model, paths=PATHS):
    return partial(model.simulate, paths=paths, steps=STEPS, seed=0)


def ou():
    import stochastic_rs

    def peer():
        return stochastic_rs.PyOu(0.05, 0.0, 1.0, STEPS, x0=0.0, t=STEPS - 1.0, seed=0).sample_par(PATHS)

    # The peer takes Euler steps. These parameters give our exact step the same transition.
    kappa = -np.log(0.95)
    return drawing(OU(0.0, kappa, np.sqrt(2 * kappa / (1 - 0.95**2)))), peer, same_law(MEMORY)


def gbm():
    import stochastic_rs

    def peer():
        return stochastic_rs.PyGbm(0.05, 0.2, STEPS, x0=100.0, t=5.0, seed=0).sample_par(PATHS)

    step = 5 / (STEPS - 1)
    return drawing(GBM(0.05 * step, 0.2 * step**0.5)), peer, same_law(MEMORY, returns, returns)


def garch():
    import stochastic_rs

    def peer():
        return stochastic_rs.PyGarch(0.02, [0.08], [0.9], STEPS, seed=0).sample_par(PATHS)

    return drawing(GARCH(0.02e-4, 0.08, 0.9)), peer, same_law(CLUSTERS, returns, lambda percent: percent[:, 1:] / 100)


def bootstrap(scheme):
    moves = 0.01 * np.random.default_rng(0).standard_normal(STEPS)
    if scheme == "stationary":
        import tsbootstrap

        def peer():
            method = tsbootstrap.StationaryBlock(avg_block_length=BLOCK)
            drawn = tsbootstrap.bootstrap(moves, method=method, n_bootstraps=PATHS, random_state=0, backend="compiled")
            return drawn.values()
    else:
        from recombinator import block_bootstrap

        draw = getattr(block_bootstrap, f"{scheme}_block_bootstrap_vectorized")
        peer = partial(draw, moves, block_length=BLOCK, replications=PATHS)

    def rows(drawn):
        order = np.argsort(moves)
        found = order[np.searchsorted((moves[order][1:] + moves[order][:-1]) / 2, drawn)]
        assert np.allclose(moves[found], drawn, rtol=0, atol=1e-8), "a move is not the history's"
        return found

    def compare(ours, theirs):
        # recombinator starts blocks only at multiples of their length, so the laws differ but for the seams.
        assert np.size(ours) == np.size(theirs)
        drawn = (returns(ours[:COMPARED]), np.reshape(theirs, ours.shape)[:COMPARED, :-1])
        a, b = (1 / (np.diff(rows(x)) % STEPS != 1).mean() for x in drawn)
        assert abs(a / b - 1) < 0.03, f"a seam every {a:.1f} moves against every {b:.1f}"
        return f"the history's moves, with a seam every {a:.1f} and {b:.1f}"

    return drawing(BlockBootstrap(moves, BLOCK, scheme=scheme)), peer, compare


def peer_states():
    import quantecon

    chain = quantecon.MarkovChain(TRANSITIONS)
    return lambda: chain.simulate_indices(STEPS, num_reps=PATHS, random_state=np.random.default_rng(0))


def markov():
    return drawing(MarkovChain(TRANSITIONS, initial=np.full(3, 1 / 3))), peer_states(), same_law(MEMORY)


def hmm():
    mu, sigma, draw_states = np.array([5e-4, 0.0, -1e-3]), np.array([0.007, 0.012, 0.025]), peer_states()

    def peer():
        states = draw_states()
        return mu[states] + sigma[states] * np.random.default_rng(1).standard_normal(states.shape)

    model = HMM(TRANSITIONS, mu, sigma, initial=np.full(3, 1 / 3))
    return drawing(model), peer, same_law(CLUSTERS, returns, lambda x: x[:, 1:])


def copula(df):
    from scipy import special, stats

    paths, correlation = 1_000, 0.5 + 0.5 * np.eye(10)
    law = stats.multivariate_normal(cov=correlation) if df is None else stats.multivariate_t(shape=correlation, df=df)
    cdf = special.ndtr if df is None else partial(special.stdtr, df)

    def peer():
        return cdf(law.rvs(paths * STEPS, random_state=np.random.default_rng(0)))

    statistics = {
        "marginal": lambda u: (u[:, :, 0] < 0.1).mean(axis=1),
        "rank correlation": lambda u: (u[:, :, 0] * u[:, :, 9]).mean(axis=1),
        "joint tail": lambda u: (u[:, :, 3:5] < 0.02).all(axis=2).mean(axis=1),
    }
    model = Copula([GBM(0.01**2 / 2, 0.01)] * 10, correlation, df=df)
    return drawing(model, paths), peer, same_law(statistics, lambda prices: special.ndtr(returns(prices) / 0.01))


WORKLOADS = {
    "ou": ou,
    "gbm": gbm,
    "garch": garch,
    **{f"boot-{scheme}": partial(bootstrap, scheme) for scheme in ("moving", "circular", "stationary")},
    "markov": markov,
    "hmm": hmm,
    "copula-gaussian": partial(copula, None),
    "copula-t": partial(copula, 5),
}
