"""Runs one job, enforces its limits, ends all that it started and writes down how it ended.

This is a script with a process of its own, so that a job's result survives the runner. It starts
once per turn, which is why it imports next to nothing until a job misbehaves.
"""

# `signal` is this module wrapped in enums, which would double the time to start.
import _signal as signal  # type: ignore[import-not-found]
import marshal
import os
import select
import sys
import time

POLL_SECONDS = 0.05
# A longer gap between two polls means that the machine slept.
SLEEP_SECONDS = 10
PR_SET_CHILD_SUBREAPER = 36
RUNNER_PIPE = 0


class Supervisor:
    def __init__(self) -> None:
        self.job = marshal.load(sys.stdin.buffer)
        self.folder: str = self.job["folder"]
        self.signalled = False
        self.exit_code: int | None = None
        self.child = 0
        self.slept = False

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def run(self) -> None:
        # The lock must die with this process, not with whatever the job leaves running.
        for descriptor in self.job["locks"]:
            os.set_inheritable(descriptor, False)
        wakeup = self.listen_for_signals()
        adopts_orphans = adopt_orphans()
        started = time.monotonic()
        self.child = os.fork()
        if self.child == 0:
            self.become_job()
        ending = self.watch(wakeup)
        seconds = time.monotonic() - started
        spares_daemons = self.job["leaves_daemons"] and self.exit_code == 0
        if not spares_daemons and (self.reap() or not adopts_orphans):
            sys.path[:] = self.job["import_path"]
            from prizm.processes.descendants import end_job_processes

            end_job_processes(self.job["marker"], include_children=True)
        code = "null" if self.exit_code is None else self.exit_code
        times = f'"seconds": {seconds:.3f}, "slept": {str(self.slept).lower()}'
        with open(self.path("exit.tmp"), "w") as draft:
            draft.write(f'{{"ending": "{ending}", "code": {code}, {times}}}')
        os.replace(self.path("exit.tmp"), self.path("exit.json"))

    def listen_for_signals(self) -> int:
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: setattr(self, "signalled", True))
        return reader

    def become_job(self) -> None:
        argv = self.job["argv"]
        try:
            # Its own session, so that a job which signals its whole group spares the supervisor.
            os.setsid()
            for number in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            errors = "stdout" if self.job["merge_stderr"] else "stderr"
            os.dup2(os.open(self.path("stdin"), os.O_RDONLY), 0)
            os.dup2(os.open(self.path("stdout"), os.O_WRONLY | os.O_APPEND), 1)
            os.dup2(os.open(self.path(errors), os.O_WRONLY | os.O_APPEND), 2)
            os.chdir(self.job["cwd"])
            os.execvpe(argv[0], argv, self.job["env"])
        except (OSError, ValueError) as error:
            os.write(2, os.fsencode(f"cannot start {argv[0]}: {error}\n"))
        finally:
            os._exit(127)

    def watch(self, wakeup: int) -> str:
        watched = [wakeup] if self.job["outlives_runner"] else [wakeup, RUNNER_PIPE]
        idle_timeout = self.job["idle_timeout"]
        # Limits count only the time awake. The wall clock is the one that shows a sleep.
        last_size, last_output, awake, polled_at = 0, 0.0, 0.0, time.time()
        while True:
            ready = select.select(watched, [], [], POLL_SECONDS)[0]
            if wakeup in ready:
                os.read(wakeup, 4096)
            gap = time.time() - polled_at
            polled_at += gap
            self.slept = self.slept or gap > SLEEP_SECONDS
            awake += gap if 0 < gap <= SLEEP_SECONDS else 0
            self.reap()
            if self.exit_code is not None:
                return "exited"
            if self.signalled or RUNNER_PIPE in ready or os.path.exists(self.path("stop")):
                return "stopped"
            try:
                size = sum(os.path.getsize(self.path(name)) for name in ("stdout", "stderr"))
            except FileNotFoundError:
                return "stopped"
            if size > self.job["max_output"]:
                return "flooded"
            if awake > self.job["timeout"]:
                return "timeout"
            if size != last_size:
                last_size, last_output = size, awake
            elif idle_timeout and awake - last_output > idle_timeout:
                if not self.tool_is_running():
                    return "idle"
                last_output = awake

    def reap(self) -> bool:
        """Collect the children that ended. True while any is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.child:
                    self.exit_code = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            return False
        return True

    def tool_is_running(self) -> bool:
        if self.job["tool_events"] is None:
            sys.path[:] = self.job["import_path"]
            from prizm.processes.descendants import has_descendant_in_own_session

            return has_descendant_in_own_session(self.child)
        import re

        start, end = self.job["tool_events"]
        running: set[bytes] = set()
        with open(self.path("stdout"), "rb") as output:
            for line in output:
                running.update(re.findall(start, line))
                running.difference_update(re.findall(end, line))
        return bool(running)


def adopt_orphans() -> bool:
    """Become the parent of the job's daemons, so that none gets out of sight. Linux only."""
    if sys.platform != "linux":
        return False
    import ctypes

    return bool(ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)


if __name__ == "__main__":
    Supervisor().run()
    os._exit(0)
