"""Tells people what they would want to be woken for. Nothing here can hold up or fail a task."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from prizm.clock import clock_time
from prizm.lifecycle import events
from prizm.lifecycle.task import Task
from prizm.project.config import NotifyConfig, Occasion
from prizm.records.account import account_of, gist
from prizm.records.runs import RunRecord
from prizm.repo.repository import Repository
from prizm.runner.channels import Channel, Message, take_channels
from prizm.text import listed, one_line, printable, without_mentions

# Every task meets the same limit, and a short one can come back all night.
QUIET_AFTER_LIMIT_SECONDS = 1800


class Notifier:
    def __init__(self, repo: Repository, config: NotifyConfig, warn: Callable[[str], None]) -> None:
        self.repo = repo
        self.config = config
        self.warn = warn
        # A thread each keeps a channel's messages in order, and a slow one from delaying another.
        self.senders: dict[Channel, ThreadPoolExecutor] = {}
        for channel in take_channels(config, repo.checkout):
            if obstacle := channel.obstacle():
                warn(f"No notification will go to {channel.name}: {obstacle}.")
            else:
                self.senders[channel] = ThreadPoolExecutor(1)
        self.failed: set[Channel] = set()
        self.quiet_until = 0.0
        self.deadline = math.inf

    def event(self, task: Task, event: events.AnyEvent) -> None:
        until = task.limited_until
        if isinstance(event, events.Halted) and event.status != "interrupted" and not task.landed:
            title = f"{task.id} needs you: {one_line(task.created.brief.title, 100)}"
            body = f"{gist(event.cause)}\nNext: {one_line(event.remedy, 500)}"
            self._send("needs_person", title, body, task.id)
        elif isinstance(event, events.TurnFinished) and until and event.at >= self.quiet_until:
            self.quiet_until = max(until, event.at + QUIET_AFTER_LIMIT_SECONDS)
            body = f"The run waits until {clock_time(until)}, then goes on."
            self._send("limit", "the agent hit a usage limit", body, task.id)

    def run_ended(self, record: RunRecord) -> None:
        if not self.senders:
            return
        if record.stopped_reason == "budget":
            self._send("limit", "the run reached its budget", record.cause)
        account = account_of(self.repo, [record])
        waiting = listed([entry.id for entry in account.needs_person])
        lines = [
            account.ending and gist(account.ending),
            waiting and f"Waiting for you: {waiting}.",
            *(str(it).partition("\n")[0] for it in account.publications),
            f"Cost: {account.cost}. See `prizm report {record.number}`.",
        ]
        good = record.stopped_reason == "completed" and all(it.done for it in account.publications)
        title = f"run {record.number} ended: {account.headline}"
        self._send("run_ended", title, "\n".join(filter(None, lines)), good=good)

    def close(self) -> None:
        """All that is still to be sent shares one timeout."""
        self.deadline = time.monotonic() + self.config.timeout
        for sender in self.senders.values():
            sender.shutdown()

    def _send(
        self, event: Occasion, title: str, body: str, task: str | None = None, good: bool = False
    ) -> None:
        if event in self.config.on:
            texts = (f"{self.repo.checkout.name}: {title}", body)
            title, body = (without_mentions(printable(text)) for text in texts)
            for channel, sender in self.senders.items():
                sender.submit(self._deliver, channel, Message(event, title, body, task, good))

    def _deliver(self, channel: Channel, message: Message) -> None:
        def too_late() -> bool:
            return time.monotonic() > self.deadline

        failure = "the run ended first" if too_late() else channel.send(message, too_late)
        if failure and channel not in self.failed:
            self.failed.add(channel)
            self.warn(f"A notification to {channel.name} failed: {failure}. Try `prizm notify`.")
