import pytest

from manypaths.registry import Registry


@pytest.fixture
def registry(tmp_path):
    """At the path that the command uses by default under the `cli` fixture."""
    return Registry(tmp_path / ".manypaths" / "registry.db")
