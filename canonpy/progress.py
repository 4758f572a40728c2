"""The progress bar of long jobs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

QUIET_SECONDS = 2.0


@contextmanager
def progress(total: int | None, label: str, unit: str) -> Iterator[Callable[[int], object]]:
    """Yield a function to call with the steps done. A bar appears only if the job runs long."""
    with tqdm(total=total, desc=label, unit=f" {unit}", delay=QUIET_SECONDS, leave=False) as bar:
        yield bar.update
