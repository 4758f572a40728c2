"""Time and memory of one call."""

import multiprocessing
import re
import time
import tracemalloc
from pathlib import Path

MEGABYTE = 1e6


def best_time(work, seconds=3.0):
    """Return the least time of the runs that fit in so many seconds, and the work's result."""
    times = []
    while sum(times) < seconds or (len(times) < 3 and sum(times) < 20):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def extra_memory(work):
    """Return the most bytes of arrays and objects that the work holds at once."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def in_new_process(work, *arguments):
    """Return the work's result and the peak resident bytes of its whole process. Linux only."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_with_peak, (work, *arguments))


def _with_peak(work, *arguments):
    result = work(*arguments)
    # getrusage() would report the parent's peak, which a child inherits.
    return result, 1024 * int(
        re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    )


def ms(seconds):
    return f"{1000 * seconds:,.{1 if seconds < 0.1 else 0}f}"


def mb(size):
    return f"{size / MEGABYTE:,.{1 if size < 10 * MEGABYTE else 0}f}"
