"""The base of everything that a verb returns."""

from typing import Any

from restrap.display.tables import Shown


class Frozen(Shown):
    """A value that cannot be changed, and that pickles even if it holds lambdas."""

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A {type(self).__name__} cannot be changed.")

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        return _unpickled, (type(self), cloudpickle.dumps(vars(self)))


def _unpickled(kind: Any, state: bytes) -> Any:
    import pickle

    value = object.__new__(kind)
    vars(value).update(pickle.loads(state))
    return value
