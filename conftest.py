"""Examples in docstrings are written as if restrap had been imported as rs."""

import pytest

import restrap


@pytest.fixture(autouse=True)
def _example_names(doctest_namespace):
    doctest_namespace["rs"] = restrap
