"""The real agent CLIs, set up to talk to the mock model as a user would set up a provider.

    cli = AGENT_CLIS["claude"]
    with MockModel([cli.write_file(path, "hi\\n"), cli.run_command("ls"), {"answer": {}}]) as mock:
        env = cli.environment(env, mock.url)

Each module here that is named after a CLI defines `CLI`, and is found by itself.
"""

import pkgutil
from importlib import import_module

from support.agent_clis.base import AgentCli
from support.isolation import AGENT_PROGRAMS

AGENT_CLIS: dict[str, AgentCli] = {
    module.name: import_module(f"{__name__}.{module.name}").CLI
    for module in pkgutil.iter_modules(__path__)
    if module.name in AGENT_PROGRAMS
}
