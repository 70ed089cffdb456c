"""A stand-in for GitHub's API on a unix socket, for the real `gh` to talk to."""

import json
import re
import socketserver
import threading
from http.server import BaseHTTPRequestHandler

HOST = "forge.invalid"
URL = f"https://{HOST}/team/app"


class Forge(socketserver.ThreadingUnixStreamServer):
    def __init__(self, socket_path):
        super().__init__(str(socket_path), Handler)
        self.pull_requests = []
        self.comments = []
        self.repositories = set()
        self.is_down = False
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def environment(self, config_folder):
        """With `http_unix_socket`, every request of gh comes here, whatever its host."""
        config_folder.mkdir()
        config = f'version: "1"\nhttp_unix_socket: {self.server_address}\n'
        (config_folder / "config.yml").write_text(config)
        return {
            "GH_CONFIG_DIR": str(config_folder),
            "GH_HOST": HOST,
            "GH_ENTERPRISE_TOKEN": "dummy",
            "GH_TELEMETRY": "false",
            "DO_NOT_TRACK": "1",
        }

    def answer(self, query, variables):
        if "owner" in variables:
            name = variables.get("repo") or variables["name"]
            self.repositories.add(f"{variables['owner']}/{name}")
        match re.search(r"(?:query|mutation) (\w+)", query)[1]:
            case "RepositoryInfo":
                owner, default = {"login": "team"}, {"name": "trunk"}
                fields = {"id": "R", "name": "app", "owner": owner, "defaultBranchRef": default}
                return {"repository": {**fields, "viewerPermission": "WRITE"}}
            case "PullRequestList" | "PullRequestForBranch":
                head = variables.get("headBranch") or variables["headRefName"]
                nodes = [it for it in self.pull_requests if it["headRefName"] == head]
                return {"repository": {"pullRequests": {"nodes": nodes, "totalCount": len(nodes)}}}
            case "PullRequestByNumber":
                number = variables["pr_number"]
                return {"repository": {"pullRequest": self.pull_requests[number - 1]}}
            case "PullRequestCreate":
                number = len(self.pull_requests) + 1
                made = {"id": f"PR{number}", "url": f"{URL}/pull/{number}"}
                self.pull_requests.append({**variables["input"], **made, "state": "OPEN"})
                return {"createPullRequest": {"pullRequest": made}}
            case "CommentCreate":
                self.comments.append(variables["input"])
                return {"addComment": {"commentEdge": {"node": {"url": f"{URL}#comment"}}}}
            case _ if "__type" in query:
                # gh asks which optional features the server has.
                return {alias: {"fields": []} for alias in re.findall(r"(\w+): ?__type", query)}
            case unknown:
                raise NotImplementedError(unknown)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.is_down:
            status, reply = 503, {"message": "down for maintenance"}
        else:
            data = self.server.answer(request["query"], request.get("variables") or {})
            status, reply = 200, {"data": data}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass
