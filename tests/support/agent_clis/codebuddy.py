from support.agent_clis.base import KEY, AgentCli, update_json, write


class CodeBuddy(AgentCli):
    name = "codebuddy"
    model = wire_model = "fast-model"

    def use_provider(self, home, url):
        update_json(home / ".codebuddy/settings.json", env={"CODEBUDDY_BASE_URL": f"{url}/v1"})
        return {
            "CODEBUDDY_API_KEY": KEY,
            "CODEBUDDY_MAX_RETRIES": "0",
            "CODEBUDDY_REMOTE_CONFIG_DISABLED": "1",
            "CODEBUDDY_SKIP_BUILTIN_MARKETPLACE": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_ERROR_REPORTING": "1",
            "DISABLE_GALILEO": "1",
            "DISABLE_TELEMETRY": "1",
        }

    def add_extras(self, home, extras):
        folder = home / ".codebuddy"
        server = {"type": "stdio", "command": extras.mcp_argv[0], "args": extras.mcp_argv[1:]}
        update_json(folder / ".mcp.json", mcpServers={"users": server})
        hook = [{"hooks": [{"type": "command", "command": extras.hook_command}]}]
        update_json(folder / "settings.json", hooks={"UserPromptSubmit": hook})
        for name in ("CODEBUDDY.md", "rules/users.md"):
            write(folder / name, extras.instructions)
        write(folder / f"skills/{extras.SKILL_NAME}/SKILL.md", extras.skill)

    def write_file(self, path, content):
        return {"tool": "Write", "input": {"file_path": str(path), "content": content}}

    def run_command(self, command):
        return {"tool": "Bash", "input": {"command": command}}

    def start_agent(self, prompt):
        return {"tool": "Agent", "input": {"description": "Help", "prompt": prompt}}

    def with_a_tool(self, argv):
        return [word or "Read" for word in argv]


CLI = CodeBuddy()
