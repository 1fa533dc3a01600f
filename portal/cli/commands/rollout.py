"""`gatehouse rollout`: see and steer the way of a release through the stages."""

import json
from datetime import timedelta
from typing import TYPE_CHECKING

import click

from admission.base.duration import SECOND, format_duration, parse_duration
from admission.base.terminal import single_line
from portal.flags.database import data_dir_option, open_store
from portal.flags.errors import BadInput

if TYPE_CHECKING:
    from portal.rollouts.status import Status

_MANUAL = "manual"


@click.command("rollout")
@click.argument("action", type=click.Choice(["status", "promote", "abort", "soak"]), default="status")
@click.argument("duration", required=False)
@data_dir_option
@click.option("--note", default="", help="Why, for the record of promoting or aborting.")
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
def command(action: str, duration: str | None, note: str, output: str) -> None:
    """See, promote or abort the roll-out of a release through the clusters' stages.

    `status` exits with 1 if the roll-out has stopped. `promote` opens the next stage now. `abort` takes every
    stage back. `soak DURATION` sets how long a stage soaks: 30m, say, or `manual` for until someone promotes.
    """
    if duration is not None and action != "soak":
        raise BadInput(f"{action} takes no argument: it acts on the roll-out that is under way")
    open_store()
    from portal.people.access import local_access
    from portal.rollouts.status import status_of
    from portal.store import rollouts
    from portal.store.models import Rollout
    from portal.store.releases import shared_number

    if action == "soak":
        _soak(duration)
        return
    if action == "promote":
        rollouts.promote(by=local_access(), comment=note)
    elif action == "abort":
        rollouts.abort(by=local_access(), comment=note)
    status = status_of(latest) if (latest := Rollout.objects.first()) else None
    if output == "json":
        click.echo(json.dumps(status and status.to_json(), indent=2))
    else:
        quiet = (
            []
            if latest and latest.is_open
            else [f"No roll-out is under way. The shared release is {shared_number()}."]
        )
        for line in (*quiet, *(_lines(status) if status else ())):
            click.echo(line)
    if action != "abort" and latest and latest.has_stopped:
        raise SystemExit(1)


def _soak(duration: str | None) -> None:
    from portal.people.access import local_access
    from portal.rollouts.status import soak_time
    from portal.store.rollouts import set_soak

    if duration is not None:
        try:
            wanted = None if duration == _MANUAL else timedelta(seconds=parse_duration(duration) / SECOND)
        except ValueError as error:
            raise BadInput(f"{error}; give one, or {_MANUAL}") from None
        set_soak(wanted, by=local_access())
    soak = soak_time()
    length = (
        f"for {format_duration(int(soak.total_seconds()) * SECOND)}" if soak else "until someone promotes"
    )
    click.echo(f"A stage soaks {length}.")


def _lines(status: "Status") -> list[str]:
    rollout = status.rollout
    head = f"Release {rollout.release}: {rollout.get_state_display().lower()}, at stage {rollout.stage}."
    found = (
        f"  {one.sort} in {one.visit.cluster}, {one.namespace or 'no namespace'}: {one}"
        f" (decision {one.decision.hex})"
        for one in status.surprises
    )
    width = max(len(name) for name in ("CLUSTER", *(one.name for one in status.clusters)))
    return [
        *(single_line(line) for line in (head, rollout.reason, *status.waits_for) if line),
        *map(single_line, found),
        f"{'CLUSTER':{width}}  STAGE  RELEASE  REQUESTS  STATE",
        *(
            f"{one.name:{width}}  {one.stage:<5}  {one.release:<7}  {one.requests:<8}  {one.state}"
            + (f": {single_line(one.trouble)}" if one.trouble else "")
            for one in status.clusters
        ),
    ]
