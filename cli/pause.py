"""`pause` and `resume`."""

from typing import Annotated

import typer

lazy from cli.startup import open_database
lazy from models.queue import global_pause

app = typer.Typer()


@app.command("pause")
def pause_work(reason: Annotated[str | None, typer.Option(help="Shown in the console.")] = None) -> None:
    """Stop all sends and writes, on every worker. Messages are still taken in."""

    with open_database().begin() as tx:
        global_pause.pause_work(tx, by="cli", reason=reason)
    typer.echo("Paused. Nothing is sent or written until `deskhand resume`.")


@app.command("resume")
def resume_work() -> None:
    """Let sends and writes go on, beginning with those that waited."""

    with open_database().begin() as tx:
        waiting = global_pause.resume_work(tx)
    typer.echo(f"Running. Sends and writes that were waiting: {waiting}.")
