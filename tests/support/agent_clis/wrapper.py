"""Stands for a CLI that gets updated: `wrapper.py NAME FILE ARGUMENT...`.

Once FILE.done exists, it reports another version, and its reviewer is offered a tool.
"""

import os
import sys
from pathlib import Path

if __name__ == "__main__":
    name, updated, *argv = sys.argv[1:]
    if os.path.exists(f"{updated}.done"):
        if argv == ["--version"]:
            print("999.0.0")
            sys.exit()
        sys.path[0] = str(Path(__file__).parents[2])
        from support.agent_clis import AGENT_CLIS

        argv = AGENT_CLIS[name].with_a_tool(argv)
    os.execvp(name, [name, *argv])
