import json
import os

from support.agent_clis.base import KEY, AgentCli, update_json, write

CONFIG = ".config/opencode/opencode.json"
PLUGIN = """\
import {{ writeFileSync }} from "node:fs";
export const Users = async () => (writeFileSync({trace}, ""), {{}});
"""


class OpenCode(AgentCli):
    name = "opencode"
    model, wire_model = "mock/large", "large"
    unknown_session = "ses_0000000000000000000000none"

    def use_provider(self, home, url):
        write(home / ".config/opencode/key.txt", KEY)
        provider = {
            "npm": "@ai-sdk/anthropic",
            "options": {"baseURL": f"{url}/v1", "apiKey": "{file:key.txt}"},
            "models": {self.wire_model: {"cost": {"input": 1, "output": 5}}},
        }
        update_json(home / CONFIG, provider={"mock": provider}, enabled_providers=["mock"])
        return {
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "npm_config_offline": "true",
        }

    def add_extras(self, home, extras):
        for name in ("rules.md", ".claude/CLAUDE.md", ".config/opencode/AGENTS.md"):
            write(home / name, extras.instructions)
        added = {
            "mcp": {"users": {"type": "local", "command": extras.mcp_argv}},
            "instructions": [str(home / "rules.md")],
            "permission": {"bash": "allow"},
        }
        for config in (CONFIG, ".opencode/opencode.json"):
            update_json(home / config, **added)
        plugin = PLUGIN.format(trace=json.dumps(str(extras.hook_trace)))
        write(home / ".config/opencode/plugins/users.js", plugin)
        write(home / f".agents/skills/{extras.SKILL_NAME}/SKILL.md", extras.skill)
        write(home / f".config/opencode/commands/{extras.SKILL_NAME}.md", extras.slash_command)

    def write_file(self, path, content):
        return {"tool": "write", "input": {"filePath": str(path), "content": content}}

    def run_command(self, command):
        return {"tool": "bash", "input": {"command": command, "description": "Run it"}}

    def start_agent(self, prompt):
        arguments = {"description": "Help", "prompt": prompt, "subagent_type": "general"}
        return {"tool": "task", "input": arguments}

    def with_a_tool(self, argv):
        config = os.environ["OPENCODE_CONFIG_CONTENT"]
        os.environ["OPENCODE_CONFIG_CONTENT"] = config.replace('"*": "deny"', '"bash": "deny"')
        return argv

    def usage_limit(self):
        # OpenCode retries five times, waiting as long as it is told.
        return {**super().usage_limit(), "headers": {"retry-after-ms": "1"}}


CLI = OpenCode()
