"""Plays a conversation's part: fetches each request and lets the scripted agent answer it."""

import json


class Conversation:
    def __init__(self, project):
        self.project = project

    def start(self, *flags, model="scripted"):
        self.project.prizm("start", "Do the thing", *flags, *["--model", model] * bool(model))

    def next(self, *flags):
        while (told := self.poll(*flags)).get("status") == "running":
            pass
        return told

    def poll(self, *flags):
        return json.loads(self.project.prizm("next", "--json", *flags).stdout)

    def submit(self, request, answer, exits=0):
        turn = str(request["turn"])
        return self.project.prizm("submit", "--turn", turn, stdin=json.dumps(answer), exits=exits)

    def work(self, request, cwd=None):
        done = self.project.call(self.project.agent.command, cwd, stdin=json.dumps(request))
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["answer"]

    def until(self, step=None, cwd=None):
        """Takes turns until this step is asked for, or none is."""
        while (request := self.next())["step"] not in (step, None):
            self.submit(request, self.work(request, cwd))
        return request

    def finish(self, task_id="T-001", cwd=None):
        assert self.until(cwd=cwd)["result"] == "COMMIT_BLOCKED"
        self.project.prizm("approve", task_id)
        told = self.next()
        assert told["result"] == "COMMITTED", told
        return told
