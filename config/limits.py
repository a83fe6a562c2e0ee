"""`[limits]` and `[workers]`: limits per ticket and per request, and worker concurrency."""

from pydantic import Field, PositiveFloat, PositiveInt

from config.section import Section

MIB = 1024 * 1024


class Limits(Section):
    steps: PositiveInt = 10
    attempts: PositiveInt = 5
    calls_per_turn: PositiveInt = 16
    model_timeout_s: PositiveFloat = 120
    outage_wait_s: PositiveFloat = 600

    replies_per_ticket: PositiveInt = 50
    daily_tickets_per_sender: PositiveInt = 50
    daily_tickets_per_verified_sender: PositiveInt = 1000

    text_characters: PositiveInt = 50_000
    body_bytes: PositiveInt = MIB
    message_body_bytes: PositiveInt = 40 * MIB  # room for photos, in base64
    upload_bytes: PositiveInt = 201 * MIB  # a file of 200 MiB, and the form around it
    nesting: int = Field(default=32, ge=4, le=200)
    requests_per_s: PositiveFloat = 2000


class Workers(Section):
    lease_s: float = Field(default=15, ge=1)
    resend_after_s: PositiveFloat = 10
    stuck_s: float = Field(default=60, ge=3)
    concurrency: PositiveInt = 500
    read_concurrency: PositiveInt = 100  # more would only wait for a connection, and time out there
    custom_concurrency: PositiveInt = 4
    database_connections: PositiveInt = 8
    task_events: bool = True
