PYTHON ?= python3
BIN := .venv/bin

INSTALL := $(BIN)/pip install --disable-pip-version-check --constraint constraints.txt --editable
REQUIRE_PYTHON := import sys; sys.version_info >= (3, 15) or sys.exit("Deskhand needs Python 3.15, but %s is %s. Run: make PYTHON=python3.15" % (sys.executable, sys.version.split()[0]))

.PHONY: install demo test lint chaos mail-chaos interop bench

install: .venv/dev-installed

# Also replaces an environment that an older Python created.
.venv/python-3.15:
	@$(PYTHON) -c '$(REQUIRE_PYTHON)'
	$(PYTHON) -m venv --clear .venv
	@touch $@

.venv/runtime-installed: .venv/python-3.15 pyproject.toml constraints.txt
	$(INSTALL) .
	@touch $@

.venv/dev-installed: .venv/python-3.15 pyproject.toml constraints.txt
	$(INSTALL) '.[dev]'
	@touch $@ .venv/runtime-installed

demo: .venv/runtime-installed
	$(BIN)/deskhand demo

test: install
	$(BIN)/pytest -n 4 --dist loadscope --no-loadscope-reorder

chaos: install
	$(BIN)/python -m tests.chaos $(ARGS)

mail-chaos: install
	$(BIN)/python -m tests.chaos.mail $(ARGS)

interop: install
	$(BIN)/python -m tests.interop $(ARGS)

bench: install
	$(INSTALL) '.[dev,bench]' --quiet
	$(BIN)/python -m bench $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
