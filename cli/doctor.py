"""`doctor` and `healthy`."""

import socket

import typer

lazy from cli.diagnostics import run_checks
lazy from config.settings import get_settings
lazy from models.db.engine import Database
lazy from models.queue import heartbeats

app = typer.Typer()


@app.command("doctor")
def run_doctor() -> None:
    """Check the settings, database, broker, workers and providers. Exits with 1 on a fault."""

    findings = []
    for finding in run_checks():
        findings.append(finding)
        typer.echo(f"{finding.verdict:<5} {finding.subject}: {finding.detail}")
    raise typer.Exit(any(finding.verdict == "FAIL" for finding in findings))


@app.command("healthy")
def check_health(role: str) -> None:
    """Exit with 0 if a worker in this role is running on this host. For container health checks."""

    with Database(get_settings()).autocommit() as tx:
        names = [name for name, its_role in heartbeats.list_healthy_workers(tx) if its_role == role]
    raise typer.Exit(not any(name.endswith(f"@{socket.gethostname()}") for name in names))
