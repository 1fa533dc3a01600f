"""The `gatehouse` command. Each module of `commands` is one subcommand, imported only when it runs."""

import atexit
import gc
import importlib
import pkgutil
from typing import Any

import click

from admission.base.errors import Invalid, PolicyError
from admission.base.terminal import single_line, visible
from portal.cli import commands

BAD_INPUT = 2


class BadInput(click.ClickException):
    exit_code = BAD_INPUT


def warn(*warnings: object) -> None:
    for warning in dict.fromkeys(map(str, warnings)):
        click.echo(f"Warning: {single_line(warning)}", err=True)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(
            module.name.removesuffix("_").replace("_", "-")
            for module in pkgutil.iter_modules(commands.__path__)
        )

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = "import_" if cmd_name == "import" else cmd_name.replace("-", "_")
        command: click.Command = importlib.import_module(f"{commands.__name__}.{module}").command
        command.short_help = (command.help or "").partition("\n")[0]  # click would cut it short
        for parameter in command.params:
            if isinstance(parameter, click.Option) and parameter.envvar is None:
                flag = max(parameter.opts, key=len).lstrip("-")
                parameter.envvar = f"GATEHOUSE_{flag.upper().replace('-', '_')}"
        return command

    def invoke(self, ctx: click.Context) -> Any:
        # At its usual pace the collector takes much of importing and compiling, and walks each request often.
        gc.set_threshold(20_000, 3, 3)
        atexit.register(gc.freeze)  # or leaving walks every object once more
        try:
            return super().invoke(ctx)
        except (Invalid, PolicyError) as problem:
            for error in problem.errors if isinstance(problem, Invalid) else (problem,):
                click.echo(f"Error: {visible(str(error))}", err=True)
            ctx.exit(BAD_INPUT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="kube-gatehouse")
def main() -> None:
    """A Kubernetes admission controller with ordered policies, a decision log and a portal.

    Every flag has a twin in the environment: --data-dir is GATEHOUSE_DATA_DIR.

    Exit status: 0 fine, 1 violations, failed tests or an import that must wait, 2 bad input.
    """
