"""Where notifications go. A URL holds its service's secret, and a command's output may repeat one,
so neither is ever shown."""

import os
import re
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import msgspec
from msgspec import Struct

from prizm.errors import PrizmError
from prizm.processes import jobs
from prizm.processes.errands import run_errand
from prizm.project.config import NotifyConfig
from prizm.repo.git import own_environment
from prizm.runner import apprise_sender

# For URLs that must not be committed.
URLS_VARIABLE = "PRIZM_NOTIFY_URLS"


class Message(Struct, frozen=True):
    event: str
    title: str
    body: str
    task: str | None = None
    good: bool = False


class Channel:
    def __init__(self, name: str, config: NotifyConfig, cwd: Path, url: str | None) -> None:
        self.name = name
        self.config = config
        self.cwd = cwd
        self.url = url

    def obstacle(self) -> str | None:
        if self.url and not find_spec("apprise"):
            return "apprise is missing; install `prizm[notify]`"
        return None

    def send(self, message: Message, should_stop: Callable[[], bool]) -> str | None:
        """Returns why it failed, if it did."""
        if obstacle := self.obstacle():
            return obstacle
        if self.url:
            # -P, or a folder named `apprise` in the user's project would be imported.
            argv = [sys.executable, "-P", "-m", apprise_sender.__name__]
            env = {apprise_sender.URL_VARIABLE: self.url}
        else:
            # The text reaches the command as data, and never as a part of its line.
            argv = ["sh", "-c", self.config.command or ""]
            fields = ("event", "title", "body", "task")
            env = {f"PRIZM_{name.upper()}": getattr(message, name) or "" for name in fields}
        job = jobs.Job(
            argv=argv,
            cwd=self.cwd,
            env=own_environment() | env,
            stdin=msgspec.json.encode(message) + b"\n",
            timeout=self.config.timeout,
        )
        try:
            done = run_errand(job, should_stop)
        except OSError, PrizmError:
            return "it could not be started"
        if self.url and done.exit.ending == "exited" and done.exit.code:
            unknown = done.exit.code == apprise_sender.UNKNOWN_URL
            return "apprise does not understand the URL" if unknown else "it was not accepted"
        return done.failure


def take_channels(config: NotifyConfig, checkout: Path) -> list[Channel]:
    """Removes the URLs from the environment, which agents and tests inherit."""
    channels = []
    for number, url in enumerate([*config.urls, *os.environ.pop(URLS_VARIABLE, "").split()], 1):
        scheme = re.match(r"([A-Za-z0-9]{1,20})://", url := url.strip())
        name = f"URL {number}" + (f" ({scheme[1]})" if scheme else "")
        channels.append(Channel(name, config, checkout, url))
    if config.command:
        channels.append(Channel("the [notify] command", config, checkout, None))
    return channels
