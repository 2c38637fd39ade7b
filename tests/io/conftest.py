import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def write(tmp_path):
    """Write text, bytes or a frame to a new file."""

    def to_file(content, name="data.csv", **options):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        if isinstance(content, pd.DataFrame | pd.Series):
            content = content.to_csv(**options)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return to_file


@pytest.fixture
def sweep(rng):
    days = pd.bdate_range("2021-01-04", periods=120, name="date", unit="us")
    return pd.DataFrame(rng.normal(0, 0.01, (120, 3)).round(6), days, ["a", "b", "c"])


@pytest.fixture
def bars(rng, sweep):
    close = 1800 * np.exp(rng.normal(0, 0.01, 120).cumsum())
    start = np.r_[1800, close[:-1]] + rng.normal(0, 2, 120)
    columns = {
        "Open": start,
        "High": np.maximum(start, close) + rng.uniform(0, 5, 120),
        "Low": np.minimum(start, close) - rng.uniform(0, 5, 120),
        "Close": close,
        "Volume": rng.integers(1000, 90_000, 120),
    }
    return pd.DataFrame(columns, sweep.index).round(2)


@pytest.fixture
def same():
    """Check that trials hold exactly the numbers and dates of a frame."""

    def check(trials, frame, *, labels=True, atol=0.0):
        np.testing.assert_allclose(trials.returns, frame.to_numpy(), rtol=0, atol=atol)
        assert list(trials.dates) == list(frame.index)
        assert not labels or list(trials.labels) == list(frame.columns)

    return check
