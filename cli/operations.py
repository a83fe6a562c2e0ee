"""Commands for failed work and customers' data."""

import getpass
import sys
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

lazy from cli.output import print_text
lazy from cli.startup import open_database
lazy from config.errors import ConflictError, NotFoundError
lazy from models.actions import approvals
lazy from models.delivery import review
lazy from models.queue import failures
lazy from models.tickets import repository as tickets
lazy from models.tickets.repository import format_reference
lazy from services import retention
lazy from services.transactions import begin_transaction

app = typer.Typer()
failed = typer.Typer(help="List and retry work that failed.", no_args_is_help=True)
app.add_typer(failed, name="failed")
Hours = Annotated[float, typer.Option(min=0, max=1e6, help="Only tickets that failed this recently.")]
NO_LIMIT = 2**31


def _get_cutoff(hours: float) -> datetime:
    return datetime.now(UTC) - timedelta(hours=hours)


@failed.command("list")
def list_failed(hours: Hours = 24) -> None:
    """List failed tickets, deliveries that were given up, and writes whose outcome is unknown."""

    with open_database().autocommit() as tx:
        lines = [
            f"ticket {format_reference(row)}  {row.hand_off_reason}  {row.updated_at:%Y-%m-%d %H:%M} UTC"
            for row in failures.list_failed_tickets(tx, _get_cutoff(hours))
        ]
        lines += [
            f"delivery {row.id}  {row.status}  {row.kind} of {format_reference(row)} to {row.target}: {row.detail}"
            for row in review.list_failed_deliveries(tx, limit=NO_LIMIT)
        ]
        lines += [
            f"action {each['id']}  unknown  {each['kind']} {each['order_id'] or '-'} of {each['ticket_id']}"
            for each in approvals.list_actions(tx, "unknown")
        ]
    print_text("\n".join(lines) or "Nothing has failed.")


@failed.command("retry")
def retry_failed(
    ticket: Annotated[list[str] | None, typer.Argument(help="Tickets to read again.")] = None,
    delivery: Annotated[list[int] | None, typer.Option(help="A delivery to send again.")] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="All that `failed list` shows, but actions.")
    ] = False,
    hours: Hours = 24,
) -> None:
    """Queue failed work again. A write whose outcome is unknown is never retried: see `actions settle`."""

    if not (ticket or delivery or everything):
        raise typer.BadParameter("name a ticket, or give --delivery or --all")
    with open_database().autocommit() as tx:
        requested = [("ticket", tickets.find_ticket(tx, each).id) for each in ticket or ()]
        requested += [("delivery", each) for each in delivery or ()]
        if everything:
            requested += [("delivery", row.id) for row in review.list_failed_deliveries(tx, limit=NO_LIMIT)]
            requested += [
                ("ticket", row.id) for row in reversed(failures.list_failed_tickets(tx, _get_cutoff(hours)))
            ]
    queued, requested = 0, list(dict.fromkeys(requested))
    for kind, row_id in requested:
        try:
            with begin_transaction() as tx:
                if kind == "ticket":
                    failures.retry_ticket(tx, row_id, by=getpass.getuser())
                else:
                    review.retry_delivery(tx, row_id)
            queued += 1
        except (ConflictError, NotFoundError) as error:
            print_text(str(error))
    print_text(f"Queued {queued} of {len(requested)} for the workers.")
    raise typer.Exit(int(queued < len(requested)))


@app.command("forget")
def erase_customer(
    customer: Annotated[
        list[str] | None, typer.Argument(help="Their id, their e-mail address, or several.")
    ] = None,
    ticket: Annotated[list[str] | None, typer.Option(help="A ticket that they wrote as a guest.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask at a terminal.")] = False,
) -> None:
    """Erase one customer's data. This cannot be undone."""

    if not (customer or ticket):
        raise typer.BadParameter("name a customer, or give --ticket")
    open_database()
    person = retention.identify_customer(customer or (), ticket or ())
    if not yes and sys.stdin.isatty():
        names = sorted({*person.customer_ids, *person.emails, *(ticket or ())})
        typer.confirm(f"Erase everything stored about {', '.join(map(repr, names))}?", abort=True)
    gone = retention.erase_customer(person)
    if not (gone.tickets or gone.backlog_rows or gone.orders or gone.shop_customers):
        raise NotFoundError("Nothing is stored about that customer.")
    print_text(
        f"Erased: tickets {gone.tickets}, backlog rows {gone.backlog_rows}, "
        f"orders {gone.orders}, customer records {gone.shop_customers}."
    )
