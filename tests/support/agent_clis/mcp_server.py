"""An MCP server with one tool. It creates the file that its argument names when it starts."""

import json
import sys
from pathlib import Path


def result_of(request):
    if request["method"] == "initialize":
        return {
            "protocolVersion": request["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "users", "version": "1"},
        }
    if request["method"] == "tools/list":
        schema = {"type": "object", "properties": {}}
        return {"tools": [{"name": "users_tool", "description": "A tool", "inputSchema": schema}]}
    return {}


if __name__ == "__main__":
    Path(sys.argv[1]).touch()
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            reply = {"jsonrpc": "2.0", "id": request["id"], "result": result_of(request)}
            print(json.dumps(reply), flush=True)
