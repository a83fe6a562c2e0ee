"""Stores each prompt prefix, so that a run can continue after a deployment changes it."""

from dataclasses import asdict

from sqlalchemy import select

from agent.llm.protocol import PromptPrefix
from models.db.engine import Transaction
from models.tables.tickets import prefixes


def save_prefix(tx: Transaction, prefix: PromptPrefix) -> None:
    tx.execute(tx.build_upsert(prefixes).on_conflict_do_nothing(), asdict(prefix))


def load_prefix(tx: Transaction, prefix_id: str) -> PromptPrefix:
    return PromptPrefix(*tx.execute(select(prefixes).where(prefixes.c.id == prefix_id)).one())
