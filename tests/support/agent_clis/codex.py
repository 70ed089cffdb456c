import json

from support.agent_clis.base import KEY, AgentCli, update_json, write

CONFIG = """\
model_provider = "mock"
analytics.enabled = false
features.plugins = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""


class Codex(AgentCli):
    name = "codex"
    model = wire_model = "gpt-5.5"

    def use_provider(self, home, url):
        write(home / ".codex/config.toml", CONFIG.format(url=url))
        return {"MOCK_KEY": KEY}

    def add_extras(self, home, extras):
        program, *arguments = extras.mcp_argv
        with (home / ".codex/config.toml").open("a") as config:
            config.write(f'[mcp_servers.users]\ncommand = "{program}"\n')
            config.write(f"args = {json.dumps(arguments)}\n")
        hook = [{"hooks": [{"type": "command", "command": extras.hook_command}]}]
        update_json(home / ".codex/hooks.json", hooks={"UserPromptSubmit": hook})
        write(home / ".codex/AGENTS.md", extras.instructions)
        write(home / f".agents/skills/{extras.SKILL_NAME}/SKILL.md", extras.skill)

    def write_file(self, path, content):
        lines = "".join(f"+{line}\n" for line in content.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch"
        return {"tool": "apply_patch", "input": patch}

    def run_command(self, command):
        arguments = {"cmd": command, "login": False, "yield_time_ms": 30_000}
        return {"tool": "exec_command", "input": arguments}

    def start_agent(self, prompt):
        return {"tool": "spawn_agent", "input": {"message": prompt}}

    def with_a_tool(self, argv):
        return [word.replace("view_image", "goals") for word in argv]

    def usage_limit(self):
        return {"error": "usage_limit", "times": -1}


CLI = Codex()
