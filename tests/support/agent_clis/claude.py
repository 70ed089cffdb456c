from support.agent_clis.base import KEY, AgentCli, update_json, write


class Claude(AgentCli):
    name = "claude"
    model = wire_model = "claude-sonnet-4-6"

    def use_provider(self, home, url):
        variables = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY}
        update_json(home / ".claude/settings.json", env=variables)
        return {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_MAX_RETRIES": "0"}

    def add_extras(self, home, extras):
        server = {"command": extras.mcp_argv[0], "args": extras.mcp_argv[1:]}
        update_json(home / ".claude.json", mcpServers={"users": server})
        hook = [{"hooks": [{"type": "command", "command": extras.hook_command}]}]
        update_json(home / ".claude/settings.json", hooks={"UserPromptSubmit": hook})
        write(home / ".claude/CLAUDE.md", extras.instructions)
        write(home / f".claude/skills/{extras.SKILL_NAME}/SKILL.md", extras.skill)

    def write_file(self, path, content):
        return {"tool": "Write", "input": {"file_path": str(path), "content": content}}

    def run_command(self, command):
        return {"tool": "Bash", "input": {"command": command}}

    def start_agent(self, prompt):
        return {"tool": "Agent", "input": {"description": "Help", "prompt": prompt}}

    def with_a_tool(self, argv):
        return [*argv, "--tools", "Read"]


CLI = Claude()
