"""The peers' agent: `claude` to ralphy and Bernstein, and an external agent to Orkestra.

It is copied behind a line that sets HOME and PEER, since Bernstein filters the environment.
"""

import json
import os
import re
import sys


def work(name, *, commit):
    with open(f"{os.environ['HOME']}/tasks.json") as file:
        script = json.load(file)[name]["script"]
    # ralphy's own copy of its list would make its later merges fail.
    adding = "git add -A -- . ':!tasks.json' ':!.ralphy'"
    committing = f"; {adding} && git commit -qm 'feat: {name}'" * commit
    os.system(f"{{ {script}{committing}; }} >&2")


def as_claude(prompt):
    if os.environ["PEER"] == "ralphy":
        work(re.findall(r"Write (t\d\d)", prompt + sys.stdin.read())[0], commit=True)
    else:
        from urllib.request import Request, urlopen

        named = dict(re.findall(r"(?m)^### Task \d+: .*?Write (t\d\d).*\(id=(\w+)\)", prompt))
        for name in named:
            work(name, commit=True)
        token = {"Authorization": f"Bearer {os.environ['BERNSTEIN_AUTH_TOKEN']}"}
        for task_id in named.values():
            # What `bernstein task complete` sends, without that command's start-up.
            url = f"{os.environ['BERNSTEIN_SERVER_URL']}/tasks/{task_id}/complete"
            headers = {"Content-Type": "application/json", **token}
            urlopen(Request(url, b'{"result_summary": "Done"}', headers)).read()
    usage = {"input_tokens": 1, "output_tokens": 1}
    return {"subtype": "success", "is_error": False, "result": "done", "usage": usage}


def as_external(brief):
    answer = {"verdict": "accept"}
    if brief["kind"] == "implement":
        answer = work(re.findall(r"t\d\d", brief["title"])[0], commit=False)
    elif brief["title"].startswith("review:"):
        answer = {"approve": True}
    elif brief["title"] == "director:analyze":
        answer = {"summary": "A benchmark."}
    elif brief["title"] == "director:plan":
        with open(f"{os.environ['HOME']}/tasks.json") as file:
            tasks = json.load(file)
        planned = [
            {"key": name, "title": f"Write {name}", "kind": "implement", "depends_on": it["after"]}
            for name, it in tasks.items()
        ]
        assignment = {"primary": "one", "reviewers": ["two"]}
        answer = {"tasks": [{"task": task, "assignment": assignment} for task in planned]}
    return {"status": "ok", "final_text": "done", "structured": answer}


def main(args):
    if "--version" in args:
        return "2.1.0 (Claude Code)"
    if "--help" in args or "say ok" in args:
        return "ok"
    if "--orkestra-detect" in args:
        return json.dumps({"protocol": "orkestra-jsonl/1", "version": "1"})
    if os.environ["PEER"] == "orkestra":
        return json.dumps({"type": "result", **as_external(json.load(sys.stdin))})
    return json.dumps({"type": "result", **as_claude("\n".join(args))})


print(main(sys.argv[1:]))
