"""A container's limits are respected, and compiled code on disk is never trusted blindly."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import restrap as rs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

GB = 10**9


def lay_out(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(str(text))


def output_of(script, *arguments, **environment):
    argv = [sys.executable, "-c", script, *map(str, arguments)]
    done = subprocess.run(argv, capture_output=True, text=True, env=os.environ | environment)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def version_2(group, limit, cached):
    return {
        f"sys/fs/cgroup/{group}/memory.max": limit,
        f"sys/fs/cgroup/{group}/memory.current": GB - 1000,
        f"sys/fs/cgroup/{group}/memory.stat": f"anon 5\nactive_file {cached}\ninactive_file 0\n",
    }


def version_1(group, limit, cached):
    return {
        f"sys/fs/cgroup/memory/{group}/memory.limit_in_bytes": limit,
        f"sys/fs/cgroup/memory/{group}/memory.usage_in_bytes": GB - 1000,
        f"sys/fs/cgroup/memory/{group}/memory.stat": f"rss 5\ntotal_inactive_file {cached}\n",
    }


@pytest.mark.parametrize(
    ("membership", "files_of", "group", "unlimited"),
    [
        ("0::/", version_2, "", "max"),
        ("0::/job/step", version_2, "job", "max"),
        ("4:memory:/docker/1f\n1:cpu,cpuacct:/\n0::/", version_1, "", 2**63 - 4096),
        ("4:memory:/job/step", version_1, "job/step", 2**63 - 4096),
    ],
)
def test_rows_must_fit_in_the_container(
    membership, files_of, group, unlimited, tmp_path, monkeypatch
):
    read_text = Path.read_text

    def read_in_container(path, *arguments, **options):
        if "cgroup" in path.parts:
            path = tmp_path / path.relative_to("/")
        return read_text(path, *arguments, **options)

    def median_under(limit, cached):
        lay_out(tmp_path, {"proc/self/cgroup": membership} | files_of(group, limit, cached))
        return rs.bootstrap(tmp_path / "x.parquet", "median", n_resamples=9, rng=1).estimate

    pd.DataFrame({"x": np.arange(1001)}).to_parquet(tmp_path / "x.parquet")
    monkeypatch.setattr(Path, "read_text", read_in_container)
    with pytest.raises(ValueError, match="1e-06 GB are free"):
        median_under(GB, cached=0)
    assert median_under(GB, cached=GB // 2) == 500
    assert median_under(unlimited, cached=0) == 500


ON_A_LARGE_HOST = """
import builtins, os, sys, threading

def redirected(function):
    def call(path, *arguments, **options):
        if str(path).startswith("/sys/fs/cgroup"):
            path = sys.argv[1] + str(path)
        return function(path, *arguments, **options)
    return call

builtins.open, os.path.exists = redirected(open), redirected(os.path.exists)
os.cpu_count, os.sched_getaffinity = lambda: 64, lambda _: set(range(64))

import numpy as np, restrap as rs
rs.bootstrap(np.random.default_rng(0).normal(size=100_000), "mean", n_resamples=999, rng=1)
print(threading.active_count())
"""


def test_threads_keep_to_the_containers_quota(tmp_path):
    lay_out(tmp_path, {"sys/fs/cgroup/cpu.max": "100000 100000"})
    assert output_of(ON_A_LARGE_HOST, tmp_path) == "1"


class Package:
    """A copy of restrap with one more kernel, which is quick to compile and calls a helper."""

    def __init__(self, folder):
        self.folder = folder
        self.kernels = folder / "restrap/kernels"
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(rs.__file__).parent, folder / "restrap", ignore=ignored)
        (self.kernels / "outer.py").write_text(
            "from restrap.kernels import kernel\nfrom restrap.kernels.inner import inner\n"
            "@kernel\ndef outer(): return inner()\n"
        )
        self.set_helper(1)

    def set_helper(self, value):
        (self.kernels / "inner.py").write_text(
            f"from restrap.kernels import helper\n@helper\ndef inner(): return {value}\n"
        )

    def run(self, before=""):
        """Return the kernel's value, and whether its code came from the cache."""
        script = (
            f"from restrap.kernels.outer import outer\n{before}\n"
            "print(outer(), bool(outer.stats.cache_hits))"
        )
        cache = str(self.folder / "cache")
        return output_of(script, PYTHONPATH=str(self.folder), NUMBA_CACHE_DIR=cache)

    def cached(self, suffix):
        return next(self.folder.glob(f"cache/*/*{suffix}"))


def test_a_damaged_stale_or_unwritable_cache_is_compiled_again(tmp_path):
    package = Package(tmp_path)
    assert package.run() == "1 False"
    package.cached(".nbi").write_bytes(b"\x80\x05damaged")
    assert package.run() == "1 False"

    code = package.cached(".nbc").read_bytes()
    package.cached(".nbc").write_bytes(code.replace(b"\x7fELF", b"\0\0\0\0"))
    assert package.run() == "1 False"
    assert package.run() == "1 True"

    # With files limited to 2 kB, as on a full disk, the index is saved but the new code is not.
    package.set_helper(22)
    full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    assert package.run(full_disk) == "22 False"
    assert package.run() == "22 False"


def test_a_cached_kernel_gives_the_same_answer_without_loading_the_compiler():
    script = (
        "import sys, restrap as rs\n"
        "print(*rs.bootstrap(range(100), 'mean', rng=1).interval(), 'scipy.linalg' in sys.modules)"
    )
    low, high = rs.bootstrap(range(100), "mean", rng=1).interval()  # this fills the cache
    assert output_of(script) == f"{low} {high} False"
