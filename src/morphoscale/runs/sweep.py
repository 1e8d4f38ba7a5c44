"""How far a sweep has come."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import mean

from morphoscale.errors import InputError
from morphoscale.runs.run import Run


class SweepError(RuntimeError):
    """Some runs of a sweep have `failed`. The others have finished."""

    def __init__(self, failed: Sequence[Run], runs: Sequence[Run]) -> None:
        lines = [f"{len(failed)} of {len(runs)} runs failed:"]
        for run in failed:
            reason = run.failure.read_text("utf-8") if run.failure.exists() else "see above"
            lines.append(f"  {run.folder.name}: {reason}")
        super().__init__("\n".join(lines))
        self.failed = list(failed)


def status(runs: Sequence[Run], stale: Sequence[str] = ()) -> str:
    """Counts and the time left, from each run's finished seeds or else from all finished runs.

    `stale` holds the ids whose results do not count.
    """
    durations: dict[str, list[float]] = defaultdict(list)
    waiting = []
    for run in runs:
        try:
            result = None if run.id in stale else run.result()
        except InputError:
            result = None
        if result:
            durations[run.family].append(sum(result["seconds"].values()))
        else:
            waiting.append(run)
    partial = sum(run.checkpoint.exists() and not run.result_file.exists() for run in waiting)
    finished, untouched = len(runs) - len(waiting), len(waiting) - partial
    counts = f"Runs: {finished} finished, {partial} partial, {untouched} to do"
    if not waiting:
        return counts
    if not (measured := [seconds for family in durations.values() for seconds in family]):
        return f"{counts}; the time left is known after the first"
    left = sum(mean(durations.get(run.family, measured)) for run in waiting)
    return f"{counts}; about {duration(left)} left, one at a time"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
