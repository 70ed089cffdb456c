from support.agent_clis.base import KEY, AgentCli, update_json, write


class Gemini(AgentCli):
    name = "gemini"
    model = wire_model = "gemini-2.5-pro"

    def use_provider(self, home, url):
        update_json(
            home / ".gemini/settings.json",
            security={"auth": {"selectedType": "gemini-api-key"}},
            privacy={"usageStatisticsEnabled": False},
            # The tests' long answers repeat one word.
            model={"disableLoopDetection": True},
            general={"maxAttempts": 1, "enableAutoUpdateNotification": False},
        )
        write(home / ".gemini/.env", f"GEMINI_API_KEY={KEY}\nGOOGLE_GEMINI_BASE_URL={url}\n")
        return {}

    def add_extras(self, home, extras):
        folder = home / ".gemini"
        server = {"command": extras.mcp_argv[0], "args": extras.mcp_argv[1:]}
        hook = [{"hooks": [{"type": "command", "command": extras.hook_command}]}]
        update_json(
            folder / "settings.json", mcpServers={"users": server}, hooks={"BeforeAgent": hook}
        )
        write(folder / "GEMINI.md", extras.instructions)
        write(folder / f"skills/{extras.SKILL_NAME}/SKILL.md", extras.skill)
        command = f'prompt = "{extras.slash_command.strip()}"\n'
        write(folder / f"commands/{extras.SKILL_NAME}.toml", command)

    def write_file(self, path, content):
        return {"tool": "write_file", "input": {"file_path": str(path), "content": content}}

    def run_command(self, command):
        return {"tool": "run_shell_command", "input": {"command": command}}

    def start_agent(self, prompt):
        return {"tool": "invoke_agent", "input": {"agent_name": "generalist", "prompt": prompt}}

    def with_a_tool(self, argv):
        return [word.replace("deny.toml", "missing.toml") for word in argv]


CLI = Gemini()
