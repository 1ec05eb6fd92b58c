"""Numba's cache on disk, changed so that any doubt about it means compiling again."""

import contextlib
import functools
import hashlib
import pickle
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numba.core.serialize import dumps


@functools.cache
def _source_digest() -> bytes:
    """Return a hash of all the kernels' files, since a kernel holds its helpers' code too."""
    files = sorted(Path(__file__).parent.glob("[!.]*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


class KernelCache(FunctionCache):  # type: ignore[misc]
    """The compiled forms of one kernel."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp(), _source_digest()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's version first loads all that it would need to compile, scipy.linalg included.
        # Code that is already compiled needs only the runtime that allocates its arrays.
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full or read-only disk only costs time
            super().save_overload(signature, compiled)


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Stores code with a checksum and with what it is for.

    Damaged machine code would crash the process. And Numba writes its index before the code, so
    after a failed write, or a race between processes, the index can point to other code.
    """

    def save(self, key: Any, code: Any) -> None:
        payload = dumps((self._version, self._source_stamp, key, code))
        super().save(key, (hashlib.sha256(payload).digest(), payload))

    def load(self, key: Any) -> Any:
        with contextlib.suppress(Exception):  # unpickling damaged bytes can raise anything
            checksum, payload = super().load(key)
            if checksum == hashlib.sha256(payload).digest():
                *purpose, code = pickle.loads(payload)
                if purpose == [self._version, self._source_stamp, key]:
                    return code
        return None

    def _load_index(self) -> Any:
        try:
            return super()._load_index()
        except Exception:  # the next save replaces it
            return {}
