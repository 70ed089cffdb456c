"""A trip is one activity: a task's stay with a worker, or one check of a queue entry."""

from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import cast

from temporalio.client import ActivityFailureError
from temporalio.common import ActivityIDConflictPolicy, Priority, RetryPolicy
from temporalio.service import RPCError, RPCStatusCode

from prizm.cluster.connection import Connection
from prizm.cluster.parcels import TRIP, Outcome, Terms, parcel_name
from prizm.cluster.remote import Remote, after_grace
from prizm.cluster.roll import Queues
from prizm.errors import Stopped
from prizm.lifecycle.task import Task

# After this long without a heartbeat, a worker is presumed dead.
SILENCE = timedelta(seconds=12)
# How long work that is meant for one machine waits for that machine to take it.
ANSWER = timedelta(seconds=10)
# Temporal wants a limit. The real ones are those on turns and checks.
LONGEST = timedelta(days=30)
# The coordinator tries again itself, since it first has to shut the last holder out.
ONCE = RetryPolicy(maximum_attempts=1)
# A task that has lost its worker goes ahead of those that have yet to begin.
BEGUN, NEW = Priority(priority_key=1), Priority(priority_key=3)


class Dispatcher:
    def __init__(
        self, connection: Connection, queues: Queues, remote: Remote, terms: Terms
    ) -> None:
        self.connection = connection
        self.queues = queues
        self.remote = remote
        self.terms = terms

    def start(self, task: Task, trip: str, queue: str, should_stop: Callable[[], bool]) -> None:
        is_shared = queue in (self.queues.tasks, self.queues.landing)
        try:
            self.connection.call(
                lambda: self.connection.client.start_activity(
                    TRIP,
                    args=[parcel_name(task), trip, self.terms.coordinator],
                    id=trip,
                    task_queue=queue,
                    schedule_to_start_timeout=None if is_shared else ANSWER,
                    start_to_close_timeout=LONGEST,
                    heartbeat_timeout=SILENCE,
                    id_conflict_policy=ActivityIDConflictPolicy.USE_EXISTING,
                    retry_policy=ONCE,
                    priority=BEGUN if task.worker else NEW,
                ),
                should_stop,
            )
        except RPCError as error:
            raise self.connection.refusal(error) from None

    def attend(self, trip: str, is_unwanted: Callable[[], bool], *, saves_work: bool) -> Outcome:
        """Waits for the trip's end. One that is called off gets time to save its work."""
        try:
            return self._outcome(trip, is_unwanted)
        except Stopped:
            self.call_off(trip)
            if not saves_work:
                raise
        with suppress(Stopped):
            return self._outcome(trip, after_grace(lambda: True))
        return "lost"

    def call_off(self, trip: str) -> None:
        self.connection.send(self.connection.client.get_activity_handle(trip).cancel())

    def _outcome(self, trip: str, should_stop: Callable[[], bool]) -> Outcome:
        handle = self.connection.client.get_activity_handle(trip, result_type=str)
        try:
            return cast(Outcome, self.connection.call(handle.result, should_stop))
        except ActivityFailureError:
            return "lost"
        except RPCError as error:
            # A server without a database forgets everything when it restarts.
            if error.status == RPCStatusCode.NOT_FOUND:
                return "lost"
            raise self.connection.refusal(error) from None
