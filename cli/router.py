"""`router`: shows how a message is classified, and retrains the classifier."""

from pathlib import Path
from typing import Annotated

import typer

lazy from agent.router import training
lazy from agent.router.analysis import MAX_ANALYSED_CHARACTERS
lazy from agent.router.intents import INTENTS
lazy from agent.router.route import plan_route
lazy from agent.router.training import TrainingExample
lazy from config.errors import InputError
lazy from config.router_files import write_model
lazy from config.routing import CUSTOM_MODEL
lazy from config.settings import get_settings
lazy from connectors.files.columns import Column, normalise_heading, parse_overrides
lazy from connectors.files.tables import Table, read_table

app = typer.Typer(help="Try or retrain the classifier that routes tickets.", no_args_is_help=True)
_MIN_ROWS_TO_EVALUATE = 50
_MAX_ROWS = 50_000


@app.command("try")
def try_text(text: str) -> None:
    """Show where a ticket with this text would start, and why."""

    route = plan_route(text, get_settings())
    typer.echo(f"{route.intent}: {route.task_type} on {route.tier} ({route.reason})")


@app.command("train")
def train_router(
    file: Annotated[Path | None, typer.Argument(exists=True, dir_okay=False)] = None,
    out: Annotated[Path, typer.Option(dir_okay=False, help="Where to write the model.")] = Path("router.npz"),
    label: Annotated[list[str] | None, typer.Option(help="YOURS=INTENT, for a label of your own.")] = None,
    column: Annotated[list[str] | None, typer.Option(help="NAME=HEADING, for text or intent.")] = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> None:
    """Train on the shipped examples and on a file with the columns text and intent."""

    if not out.parent.is_dir():
        raise typer.BadParameter(f"there is no directory {out.parent}", param_hint="--out")
    custom_examples = []
    if file:
        columns = [
            Column("text", ["message", "body", "내용", "문의내용"], required=True),
            Column("intent", ["label", "category", "유형", "문의유형"], required=True),
        ]
        table = read_table(
            file, columns, encoding=encoding, overrides=parse_overrides(column or []), sheet=sheet
        )
        custom_examples = _parse_examples(table, label or [])
    if len(custom_examples) >= _MIN_ROWS_TO_EVALUATE:
        held_out, before, after = training.evaluate_training(custom_examples)
        typer.echo(f"On {held_out} rows held out: {before:.0%} right as shipped, {after:.0%} after training.")
    write_model(out, training.train_classifier(custom_examples))
    setting = "" if out == CUSTOM_MODEL else "Set routing.model to it. "
    typer.echo(
        f"Wrote {out}, with {len(custom_examples)} of your rows. {setting}Restart the workers to use it."
    )


def _parse_examples(table: Table, renames: list[str]) -> list[TrainingExample]:
    known = {normalise_heading(intent): intent for intent in INTENTS}
    for rename in renames:
        theirs, _, ours = rename.rpartition("=")
        if not theirs or ours not in INTENTS:
            raise InputError(f"--label {rename}: write YOURS=INTENT, with one of {', '.join(INTENTS)}.")
        known[normalise_heading(theirs)] = ours
    examples = []
    for row in table:
        if row.problem:
            typer.echo(f"Skipped row {row.number}: {row.problem}", err=True)
        elif intent := known.get(normalise_heading(row.cells["intent"])):
            examples.append(TrainingExample(row.cells["text"][:MAX_ANALYSED_CHARACTERS], intent))
        else:
            raise InputError(
                f"Row {row.number}: {row.cells['intent']!r} is no intent. "
                f"Add --label YOURS=INTENT, with one of {', '.join(INTENTS)}."
            )
        if len(examples) > _MAX_ROWS:
            raise InputError(f"The file has more than {_MAX_ROWS:,} rows. A sample of them is enough.")
    if not examples:
        raise InputError("The file has no labelled rows.")
    return list(dict.fromkeys(examples))
