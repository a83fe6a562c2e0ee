"""Orchestration: each service combines the agent's decisions with models and connectors."""
