"""The test stage: checks a task's change as it would land."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from prizm.errors import PrizmError, Stopped
from prizm.gates.checks import is_red
from prizm.lifecycle.events import BaseChecked, Checked, CheckRun, Rebased, Repair, Synced
from prizm.repo import trees
from prizm.repo.merging import with_merged_kit
from prizm.repo.snapshots import snapshot_of
from prizm.runner.queue import Place
from prizm.runner.work import Overtaken, Work
from prizm.text import listed


class BaseCheck:
    """Checks the base beside the task's first turns, once per tree for the whole run."""

    def __init__(self, work: Work) -> None:
        self.work = work
        self.called_off = False
        self.thread = threading.Thread(target=self._check, args=(work.snapshot.base,))
        known = work.task.base_check
        # A red base may have been put right since, outside the repository.
        if known is None or any(map(is_red, known.runs)):
            self.thread.start()
        if work.workspace.in_place:
            # The agent is about to edit the very folder that is being checked.
            self.wait()

    def wait(self) -> None:
        if self.thread.is_alive():
            self.work.show("waiting for the checks on the base")
            self.thread.join()

    def call_off(self) -> None:
        self.called_off = True
        if self.thread.is_alive():
            self.thread.join()

    def _should_stop(self) -> bool:
        return self.called_off or self.work.run.should_stop()

    def _check(self, base: str) -> None:
        # Whatever keeps the base from being checked meets the task's own checks too.
        with suppress(Stopped, PrizmError, OSError):
            tree = trees.code_of(self.work.repo, base)
            self.work.record(BaseChecked(tree, self._shared_runs(tree, base)))

    def _shared_runs(self, tree: str, base: str) -> list[CheckRun]:
        run = self.work.run
        while not self._should_stop():
            mine: Future[list[CheckRun]] = Future()
            shared = run.base_checks.setdefault(tree, mine)
            if shared is not mine:
                with suppress(TimeoutError, Stopped):
                    return shared.result(timeout=0.05)
                continue
            try:
                lease = partial(self.work.workspace.lease, tree, base, self._should_stop)
                runs = run.checks.run_all(tree, [], lease, self._should_stop)
            except BaseException as error:
                # The next task that waits for this tree takes over.
                del run.base_checks[tree]
                mine.set_exception(error)
                raise
            mine.set_result(runs)
            return runs
        raise Stopped


def check(work: Work) -> None:
    """A conflict or failure counts only once nothing ahead in the queue can be its cause."""
    task, queue = work.task, work.queue
    red: Checked | None = None
    while not work.run.should_stop():
        place = queue.place(task.id, work.snapshot)
        tree = place.merged.tree
        hopeless = not place.merged.clean or tree == place.onto or (red and red.tree == tree)
        if hopeless and not place.first:
            work.show("waiting for the tasks ahead in the queue")
            queue.wait_for_change(place)
        elif not place.merged.clean:
            conflict = Repair("conflict", place.merged.explanation, list(place.merged.conflicts))
            move_onto_tip(work, place, conflict)
            return
        elif tree == place.onto:
            raise PrizmError(
                f"`{queue.branch}` already has all of this change.",
                remedy=f"drop the task with `prizm reset {task.id}`, or change its workspace.",
            )
        elif red and red.tree == tree:
            # The repair must see the code that its change fails with.
            move_onto_tip(work, place)
            work.record(_with_ignored_files(work, red))
            return
        elif checked := _judge(work, place):
            if checked.outcome in ("passed", "no_tests"):
                work.record(checked)
                return
            red = checked
            queue.mark_red(task.id, tree)
    raise Stopped


def move_onto_tip(work: Work, place: Place, conflict: Repair | None = None) -> None:
    snapshot = work.snapshot
    if place.tip == snapshot.base:
        return
    # A person may have edited the workspace since the last turn, and the move would undo that.
    if work.observe():
        raise Overtaken
    tree = with_merged_kit(
        work.repo, place.merged.tree, base=snapshot.base, onto=place.tip, change=snapshot.tree
    )
    work.record(Rebased(snapshot_of(work.repo, place.tip, tree), conflict))
    work.workspace.sync()
    work.record(Synced())


def _judge(work: Work, place: Place) -> Checked | None:
    """None if the queue changed under the checks, so that their result would be of no use."""
    work.show("running the checks")
    if work.workspace.in_place:
        move_onto_tip(work, place)
    try:
        return work.judge(place.onto, place.merged.tree, place.tip, _until_superseded(work, place))
    except Stopped:
        return None


def _until_superseded(work: Work, place: Place) -> Callable[[], bool]:
    latest = place

    def should_stop() -> bool:
        nonlocal latest
        if latest.merged == place.merged and work.queue.version != latest.version:
            with suppress(PrizmError):
                latest = work.queue.place(work.task.id, work.snapshot)
        return work.run.should_stop() or latest.merged != place.merged

    return should_stop


def _with_ignored_files(work: Work, checked: Checked) -> Checked:
    ignored = work.workspace.ignored_files() if checked.outcome == "failed" else []
    if not ignored:
        return checked
    hint = f"Git ignores these in the workspace, so the checks ran without them: {listed(ignored)}."
    return replace(checked, detail=f"{hint}\n{checked.detail}")
