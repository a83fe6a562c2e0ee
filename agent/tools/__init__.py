"""The tools that a model or the playbook can call."""
