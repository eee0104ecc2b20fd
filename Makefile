PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: help demo test lint bench faults

help: ## List the targets. ARGS passes options; PYTHON and VENV choose the environment
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "make %-7s %s\n", $$1, $$2 }' Makefile

demo: $(VENV)/.example-installed ## Run the example project. ARGS=--once exits after the deliveries
	@exec $(BIN)/python -m example_project.demo $(ARGS)

test: $(VENV)/.test-installed ## Run the tests, on all cores, on SQLite or on the database in DATABASE_URL
	$(BIN)/python -m pytest -n auto $(ARGS)

lint: $(VENV)/.dev-installed ## Check style, types, import layers and migrations
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	DATABASE_URL=sqlite://:memory: $(BIN)/python manage.py makemigrations --check --dry-run

bench: $(VENV)/.bench-installed ## Run the benchmarks
	@exec $(BIN)/python -m benchmarks $(ARGS)

faults: $(VENV)/.test-installed ## Run the fault soak. ARGS=--short is the brief one
	@exec $(BIN)/python -m faults $(ARGS)

$(VENV)/.%-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
