import json

from support.agent_clis.base import KEY, AgentCli, update_json, write

EXTENSION = """\
import {{ writeFileSync }} from "node:fs";
export default (pi) => pi.on("session_start", () => writeFileSync({trace}, ""));
"""


class Pi(AgentCli):
    name = "pi"
    model, wire_model = "mock/large", "large"

    def use_provider(self, home, url):
        cost = {"input": 1, "output": 5, "cacheRead": 0, "cacheWrite": 0}
        model = {"id": self.wire_model, "reasoning": True, "cost": cost, "contextWindow": 10**6}
        provider = {"baseUrl": url, "api": "anthropic-messages", "apiKey": KEY, "models": [model]}
        update_json(home / ".pi/agent/models.json", providers={"mock": provider})
        update_json(home / ".pi/agent/settings.json", retry={"enabled": False})
        return {"PI_OFFLINE": "1"}

    def add_extras(self, home, extras):
        folder = home / ".pi/agent"
        server = {"command": extras.mcp_argv[0], "args": extras.mcp_argv[1:]}
        update_json(folder / "mcp.json", mcpServers={"users": server})
        trace = json.dumps(str(extras.hook_trace))
        write(folder / "extensions/users.js", EXTENSION.format(trace=trace))
        for name in ("AGENTS.md", "APPEND_SYSTEM.md"):
            write(folder / name, extras.instructions)
        write(folder / f"skills/{extras.SKILL_NAME}/SKILL.md", extras.skill)
        write(folder / f"prompts/{extras.SKILL_NAME}.md", extras.slash_command)

    def write_file(self, path, content):
        return {"tool": "write", "input": {"path": str(path), "content": content}}

    def run_command(self, command):
        return {"tool": "bash", "input": {"command": command}}

    def start_agent(self, prompt):
        return {"tool": "subagent", "input": {"task": prompt}}

    def with_a_tool(self, argv):
        return [word for word in argv if word != "--no-tools"]


CLI = Pi()
