"""`gatehouse manage`: Django's own commands."""

import click

from portal.flags.database import data_dir_option, open_store

_LEAVE_THE_SCHEMA = {"check", "help", "makemigrations", "migrate", "showmigrations", "version", "--version"}
_NEED_NO_DATA = {
    *("createsuperuser", "loaddata", "migrate", "user"),  # each may be the first step of an installation
    *("check", "makemigrations", "runserver", "help", "version", "--version"),
}
"""Any other would answer from a new, empty database, as if that were the one that was meant."""


@click.command("manage", context_settings={"ignore_unknown_options": True, "help_option_names": []})
@data_dir_option
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def command(arguments: tuple[str, ...]) -> None:
    """Run one of Django's commands, such as createsuperuser or changepassword."""
    from django.core.management import execute_from_command_line

    name = "help" if not arguments or "--help" in arguments or "-h" in arguments else arguments[0]
    open_store(create=name in _NEED_NO_DATA, migrate=name not in _LEAVE_THE_SCHEMA)
    execute_from_command_line(["gatehouse manage", *arguments])
