"""A worker's check of one entry of the coordinator's merge queue."""

from collections.abc import Callable

from msgspec.structs import replace

from prizm.cluster.parcels import Contents, Courier, Parcel, passes_of
from prizm.errors import PrizmError
from prizm.gates.benches import lease_bench
from prizm.gates.verdict import Candidate, judge
from prizm.lifecycle.fold import replay
from prizm.runner.run import Run


def check_entry(
    run: Run, worker: str, parcel: Parcel, courier: Courier, should_stop: Callable[[], bool]
) -> None:
    events, entry = parcel.contents.events, parcel.contents.entry
    assert entry
    task = replay(events)
    candidate = Candidate(
        task,
        entry.base,
        entry.tree,
        lambda tree: lease_bench(run.repo, run.config, tree, entry.commit, should_stop),
        should_stop,
    )
    try:
        checked = judge(run.checks, candidate)
    except PrizmError as error:
        answer = Contents(events, problem=(f"On {worker}: {error.cause}", error.remedy))
    else:
        run.observer.notice(f"{task.id} checked for the merge queue: {checked.outcome}")
        checked = replace(checked, gates=[*checked.gates, f"Checked on the worker {worker}."])
        passes = passes_of(run.checks, entry.base, entry.tree)
        answer = Contents(events, passes=passes, checked=checked)
    courier.send(replace(parcel, contents=answer), task)
