"""`prizm completion`."""

import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands, options and task ids.

    \b
    bash, in ~/.bashrc:    eval "$(prizm completion bash)"
    zsh, in ~/.zshrc:      eval "$(prizm completion zsh)"
    fish, in config.fish:  prizm completion fish | source
    """
    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(context.find_root().command, {}, "prizm", "_PRIZM_COMPLETE").source())
