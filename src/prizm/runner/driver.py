"""Drives one task: asks the rules what comes next, does it, and records what happened."""

from contextlib import suppress

from prizm.errors import PrizmError, Stopped
from prizm.gates.screen import screen
from prizm.gates.setup import SetupFailed
from prizm.lifecycle.events import Approved, Authority, Halted, Synced
from prizm.lifecycle.rules import SETUP_FAILED, Action, Ask, Do, commit_holds, halt, next_action
from prizm.lifecycle.task import Task
from prizm.records.journal import Journal
from prizm.records.store import TaskFolder
from prizm.runner import committing, testing, turns
from prizm.runner.run import INTERRUPTED, Run
from prizm.runner.work import Overtaken, Work, working

WITHOUT_AGENT_SLOT = (Do.CHECK, Do.COMMIT, Do.FAST_FORWARD, Do.CLEAN_UP)


def drive(run: Run, folder: TaskFolder, journal: Journal) -> Task:
    """Runs the task until it has landed or stops. The caller holds its lock."""
    task = journal.task
    if not task.cleaned_up:
        with working(run, folder, journal) as work:
            Driver(work).drive()
    return task


class Driver:
    def __init__(self, work: Work) -> None:
        self.work = work
        self.run = work.run
        self.task = work.task
        self.base_check: testing.BaseCheck | None = None

    def drive(self) -> None:
        run, work, task = self.run, self.work, self.task
        work.start()
        try:
            self._advance()
        except Stopped:
            stop = run.stop or INTERRUPTED
            work.record(halt(task, "interrupted", stop.cause, self._then_resume(stop.remedy)))
        except SetupFailed as error:
            cause = f"{error.cause}\nThis is no fault of the task."
            remedy = self._then_resume(error.remedy)
            work.record(halt(task, "blocked", cause, remedy, result=SETUP_FAILED))
        except PrizmError as error:
            work.record(halt(task, "blocked", error.cause, self._then_resume(error.remedy)))
        except OSError as error:
            remedy = self._then_resume("check that the disk has room and can be written.")
            work.record(halt(task, "interrupted", f"The system refused: {error}", remedy))
        finally:
            run.slots.release(task.id)
            work.queue.leave(task.id)
            if self.base_check:
                self.base_check.call_off()
        if task.landed and task.halt:
            work.note(f"landed, but not tidied up. Next: {task.halt.remedy}")
        elif task.halt:
            self._leave()

    def _advance(self) -> None:
        task, work = self.task, self.work
        if task.snapshot and not task.landed and not task.open_turn:
            work.note(work.workspace.open())
        while (action := next_action(task)) is not Do.NOTHING:
            if self._falls_to_another(action):
                return
            # A turn that is open must be ended and recorded, and a landed task tidied up.
            if self.run.should_stop() and action not in (Do.FINISH_TURN, Do.SYNC, Do.CLEAN_UP):
                raise Stopped
            if (
                self._checks_the_base()
                and self.base_check is None
                and task.observed
                and not task.landed
            ):
                self.base_check = testing.BaseCheck(work)
            if action in WITHOUT_AGENT_SLOT:
                self.run.slots.release(task.id)
            if not self._is_about_to_land():
                work.queue.leave(task.id)
            with suppress(Overtaken):
                self._perform(action)

    def _falls_to_another(self, action: Action) -> bool:
        return self.run.in_conversation and self.task.awaits_conversation

    def _checks_the_base(self) -> bool:
        # A conversation's calls end between turns, so nothing can run beside those.
        return not self.run.in_conversation and "test" not in self.task.left_out

    def _is_about_to_land(self) -> bool:
        """Others build on a task in the queue, so one that will wait for a person leaves it."""
        task = self.task
        if task.stage in ("retrospective", "commit") and task.screened and task.checks:
            return all(map(task.is_approved, commit_holds(task)))
        return task.stage == "test"

    def _perform(self, action: Action) -> None:
        work = self.work
        match action:
            case Ask(step=step):
                turns.ask(work, step)
            case Halted():
                work.record(self._approval_at_terminal(action) or action)
            case Do.PREPARE:
                work.prepare()
            case Do.FINISH_TURN:
                turns.finish_turn(work)
            case Do.SYNC:
                work.workspace.sync()
                work.record(Synced())
            case Do.OBSERVE:
                if not committing.landed_before_restart(work):
                    work.observe()
            case Do.PROVE_REVIEWER:
                turns.prove_reviewer(work)
            case Do.SCREEN:
                work.record(screen(work.repo, self.run.config, self.task))
            case Do.CHECK:
                if self.base_check:
                    self.base_check.wait()
                testing.check(work)
            case Do.COMMIT:
                committing.commit(work)
            case Do.FAST_FORWARD:
                committing.fast_forward(work)
            case Do.CLEAN_UP:
                committing.clean_up(work)

    def _approval_at_terminal(self, halted: Halted) -> Approved | None:
        confirm = self.run.confirm
        if confirm and halted.holds and confirm(self.task, halted.holds):
            return Approved(halted.holds, Authority("terminal", self.run.owner))
        if self.run.should_stop():
            raise Stopped
        return None

    def _leave(self) -> None:
        workspace = self.work.workspace
        if self.task.snapshot and self.task.synced and not self.task.open_turn:
            # The reason for stopping may be that the workspace is unusable.
            with suppress(PrizmError, OSError):
                if workspace.is_entered():
                    workspace.write_final_reports()
                    workspace.snapshot()
        self.work.note(workspace.leave())

    def _then_resume(self, remedy: str) -> str:
        resume = f"run `prizm resume {self.task.id}`."
        return f"{remedy.removesuffix('.')}, then {resume}" if remedy else resume
