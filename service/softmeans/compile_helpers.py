"""Processes that fill the cache of kernels, since numba compiles on only one core in each.

They have a low priority: a request that arrives meanwhile compiles what it needs ahead of them.
This module loads no numerical library, so that a server can start them before it loads its own.
"""

import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress

from softmeans_algorithms.core.code_cache import cache_folder, claimed

_MOST_HELPERS = 4
_NICENESS = (5, 19)  # Of the first helper, and of the others.
_POLL_SECONDS = 0.05


def start_helpers_if_nothing_is_compiled(cores: int) -> None:
    if not any(cache_folder().glob("*.code")):
        threading.Thread(target=compile_in_helpers, args=(cores,), daemon=True).start()


def compile_in_helpers(cores: int) -> None:
    """Run them to the end, or wait for those that are running on this cache already."""
    count, claim = min(cores, _MOST_HELPERS), cache_folder() / "helpers.claim"
    if count == 1 or not os.access(claim.parent, os.W_OK):
        return
    # Leaving the stack closes their input, which ends them.
    with suppress(OSError), claimed(claim) as another_finished, ExitStack() as stack:
        if not another_finished:
            helpers = [stack.enter_context(_helper(number, count)) for number in range(count)]
            # Each takes every step, from its own end or place, so the first to finish has seen all.
            while all(helper.poll() is None for helper in helpers):
                claim.touch()
                time.sleep(_POLL_SECONDS)


def _helper(number: int, count: int) -> "subprocess.Popen[bytes]":
    helper = subprocess.Popen(
        [sys.executable, "-P", "-m", "softmeans.operations.warm_up", str(number), str(count)],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # Its other threads would only spin.
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    if hasattr(os, "setpriority"):
        with suppress(OSError):  # It inherited a lower one.
            os.setpriority(os.PRIO_PROCESS, helper.pid, _NICENESS[number > 0])
    return helper
