"""A command agent that follows a script. `support.project` writes the script and reads the log.

The script maps `STEP`, or `TASK:STEP`, to a list of turns that are used up in order. A turn with
`"always": true` is never used up. When none is left, the agent gives the step's clean answer.
"""

import _json
import fcntl
import os
import sys
import time

SPEC = "# Spec\n\n## Acceptance Criteria\n\n- It works.\n"
PLAN = "# Plan\n\n## Tasks\n\n- [ ] Do it\n"
CLEAN_ANSWERS = {
    "capabilities": {"tools": [], "resume": True},
    "plan_review": {"findings": []},
    "code_review": {"findings": []},
    "independent_review": {"result": "NO_CORRECTION_NEEDED", "corrections": [], "summary": "Fine."},
}


class Decoding:
    strict, object_hook, object_pairs_hook, array_hook = True, None, None, None
    parse_int, parse_float, parse_constant = int, float, float


# The tests start this thousands of times, and importing `json` would double each start.
def loads(text):
    return _json.make_scanner(Decoding)(text, 0)[0]


def dumps(value):
    layout = (None, ": ", ", ", False, False, True)
    return "".join(_json.make_encoder(None, None, _json.encode_basestring_ascii, *layout)(value, 0))


def take_turn(folder, request):
    """Log the request, and return its scripted turn and how many like it came before."""
    task_id, step = request["task"]["id"], request["step"]
    with open(f"{folder}/script.json") as file:
        script = loads(file.read())
    with open(f"{folder}/requests.jsonl", "a") as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        log.write(dumps({**request, "cwd": os.getcwd(), "at": time.time()}) + "\n")
    with open(f"{folder}/counts/{task_id}-{step}", "a") as counter:
        earlier = counter.tell()
        counter.write(".")
    turns = script.get(f"{task_id}:{step}", script.get(step, []))
    always = [turn for turn in turns[: earlier + 1] if turn.get("always")]
    return (always or turns[earlier : earlier + 1] or [None])[0], earlier


def write(path, text):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)


def main():
    request = loads(sys.stdin.buffer.read().decode())
    step, task_id = request["step"], request["task"]["id"]
    turn, earlier = take_turn(sys.argv[1], request)
    artifacts = request["input"].get("artifact_dir", "")
    if step == "plan":
        write(f"{artifacts}/spec.md", SPEC)
        write(f"{artifacts}/plan.md", PLAN)
    if turn is None:
        turn = {"write": {"{id}.txt": "done\n"}} if step == "implement" else {}

    def filled(text):
        text = text.replace("{artifacts}", artifacts).replace("{id}", task_id)
        return text.replace("{n}", str(earlier))

    for path, text in turn.get("write", {}).items():
        write(filled(path), filled(text))
    if "shell" in turn and os.system(filled(turn["shell"])) != 0:
        sys.exit(f"the scripted command failed: {turn['shell']}")
    time.sleep(turn.get("sleep", 0))
    reply = {
        "session": request["session"] or f"{request['role']}-{os.urandom(4).hex()}",
        "model": request["model"] or "scripted",
        "tools": [],
        "answer": turn.get("answer", CLEAN_ANSWERS.get(step, {"summary": f"Did the {step}."})),
        "usage": {"input_tokens": 100, "output_tokens": 10, "cost_usd": 0.01},
        **turn.get("reply", {}),
    }
    print(turn.get("raw", dumps({"error": turn["error"]} if "error" in turn else reply)))


if __name__ == "__main__":
    main()
