"""A long-lived process that times one side's calls inside that side's environment."""

import json
import os
import subprocess
import sys
import warnings

import jobs
from sweep import SWEEP
from timing import Timing, measure, settle

SUITES = {
    "core": jobs.CORE,
    "designs": jobs.DESIGNS,
    "regression": jobs.REGRESSION,
    "scipy": jobs.SCIPY,
    "sweep": SWEEP,
}


class Worker:
    """The parent's handle on such a process, which starts on demand and again after a crash."""

    def __init__(self, python):
        self.python = python
        self.process = None

    def time(self, suite, job, peer=None, patience=None):
        """Time a peer, or else restrap; raise RuntimeError with the reason if the call fails."""
        if self.process is None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self.process = subprocess.Popen([self.python, __file__], text=True, **pipes)
        request = [suite, SUITES[suite].index(job), peer, patience]
        print(json.dumps(request), file=self.process.stdin, flush=True)
        if not (line := self.process.stdout.readline()):
            status = self.process.wait()
            self.process = None
            raise RuntimeError(f"the process died with status {status}")
        if isinstance(reply := json.loads(line), str):
            raise RuntimeError(reply)
        return Timing(*reply)

    def close(self):
        if self.process:
            self.process.communicate()


def serve():
    # Replies get standard output to themselves; whatever a library prints goes to standard error.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    for suite, index, peer, patience in map(json.loads, sys.stdin):
        job = SUITES[suite][index]
        try:
            if peer:
                reply = measure(job.peers[peer], job.data(), job.count, patience)
            else:
                reply = measure(job.ours, job.container(*job.data()), job.count)
        except Exception as error:
            reply = f"{type(error).__name__}: {error}"
        settle()
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve()
