"""Measurements. Each module is a script: `python -m bench.NAME --help`."""
