"""The base of everything that a verb returns."""

import os
from typing import Any

from restrap.display.tables import Shown
from restrap.results.files import write
from restrap.results.saving import contents


class Frozen(Shown):
    """A value that cannot be changed, and that pickles even if it holds lambdas."""

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A {type(self).__name__} cannot be changed.")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write this result as a Parquet file, which `load` reads and any tool can open.

        The file holds no code. It is written whole or not at all. Its leave-one-out values, and the
        values near a quantile, can reveal the data, so share it only with those who may see them.

        Parameters
        ----------
        path : str or path
            A file that is already there is replaced.

        Examples
        --------
        >>> import tempfile
        >>> import pandas as pd
        >>> result = rs.bootstrap([3, 1, 4, 1, 5, 9, 2, 6], ["mean", "std"], rng=1)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     result.save(f"{folder}/run.parquet")
        ...     pd.read_parquet(f"{folder}/run.parquet").shape
        (9999, 2)
        """
        write(path, contents(self))

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        return _unpickled, (type(self), cloudpickle.dumps(vars(self)))


def _unpickled(kind: Any, state: bytes) -> Any:
    import pickle

    value = object.__new__(kind)
    vars(value).update(pickle.loads(state))
    return value
