"""Calls a function where there is no network but loopback, and where no process outlives it.

The peers start whichever `claude` they find, with its permission checks off.
"""

import os
import pickle
import runpy
import subprocess
import sys

NAMESPACES = ["--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


def jailed(function, *args):
    as_root = ["--map-root-user"] * bool(os.getuid())
    # The shell stays as process 1, which collects the orphans.
    shell = ["sh", "-c", 'ip link set lo up && "$@"; exit $?', "sh"]
    call = pickle.dumps((function.__code__.co_filename, function.__name__, args))
    argv = ["unshare", *as_root, *NAMESPACES, *shell, sys.executable, "-m", __name__]
    return pickle.loads(subprocess.run(argv, input=call, stdout=subprocess.PIPE, check=True).stdout)


if __name__ == "__main__":
    path, name, arguments = pickle.load(sys.stdin.buffer)
    pickle.dump(runpy.run_path(path)[name](*arguments), sys.stdout.buffer)
