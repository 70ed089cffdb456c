"""The task queues of a project's cluster, and who is listening on them."""

import re
import socket
from collections.abc import Callable
from importlib.metadata import version

from msgspec import Struct
from temporalio import activity
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest

from prizm.cluster.connection import Connection
from prizm.errors import PrizmError
from prizm.lifecycle.events import FORMAT
from prizm.repo.git import git
from prizm.repo.repository import Repository

VERSION = f"Prizm {version('prizm')} with journal format {FORMAT}"
# A member polls once a minute, and Temporal goes on listing it for five.
ABSENT_SECONDS = 75
WORKER_LOCK = "worker.lock"


class Member(Struct, frozen=True):
    name: str
    # A coordinator has none.
    jobs: int
    version: str = VERSION

    @property
    def identity(self) -> str:
        """Every version must be able to read this."""
        return f"{self.name} jobs={self.jobs} {self.version}"

    @property
    def mismatch(self) -> str:
        return f"{self.name} runs {self.version}, and this is {VERSION}"


class Queues:
    """Work is queued by version, so no worker ever gets what it might misread."""

    def __init__(self, repo: Repository) -> None:
        if repo.git("rev-parse", "--is-shallow-repository") == "true":
            raise PrizmError(
                "This clone is shallow, and a cluster needs the whole history.",
                remedy="run `git fetch --unshallow`.",
            )
        first = ("rev-list", "--first-parent", "--max-parents=0", "HEAD", "--")
        root = git(repo.checkout, *first, remedy="check out one of the project's branches.")
        self.roll = f"prizm-{root[:12]}"
        self._prefix = f"{self.roll}-{version('prizm')}-{FORMAT}"
        self.tasks = f"{self._prefix}-tasks"
        # What the merge queue waits for must not wait for an agent to come free.
        self.landing = f"{self._prefix}-landing"

    def of(self, member: str) -> str:
        return f"{self._prefix}-at-{member}"


def name_of(repo: Repository) -> str:
    """Tells two clones on one machine apart."""
    host = re.sub(r"[^A-Za-z0-9-]", "-", socket.gethostname().partition(".")[0])
    return f"{host[:40]}-{repo.worktrees.name[-4:]}"


@activity.defn
async def present() -> None:
    """Never called: polling for it is what puts a member on the roll."""


def sign_on(connection: Connection, queues: Queues, member: Member) -> None:
    connection.serve(queues.roll, present, member.identity, at_once=1)


def call_the_roll(
    connection: Connection, queues: Queues, should_stop: Callable[[], bool]
) -> list[Member]:
    client = connection.client
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queues.roll),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
    )
    found = connection.call(
        lambda: client.workflow_service.describe_task_queue(request), should_stop
    )
    polls = sorted((it.last_access_time.ToMilliseconds(), it.identity) for it in found.pollers)
    members = {}
    for at, identity in polls:
        # Against the latest poll, so that only the server's clock counts.
        is_recent = polls[-1][0] - at < 1000 * ABSENT_SECONDS
        if is_recent and (parts := re.fullmatch(r"(\S+) jobs=(\d{1,4}) (.+)", identity)):
            members[parts[1]] = Member(parts[1], int(parts[2]), parts[3])
    return list(members.values())
