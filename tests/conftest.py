import pytest

from restrap.statistics.function import Function


@pytest.fixture
def _functions_are_called(monkeypatch):
    """Turn tracing off, for tests of what happens when a function is called on each resample."""
    monkeypatch.setitem(Function.__init__.__kwdefaults__, "may_compile", False)
