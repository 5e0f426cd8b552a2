PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint lock

run: .venv/.runtime
	$(BIN)/fluxo up --demo $(ARGS)

test: .venv/.development
	$(BIN)/python -m tests $(ARGS)

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	FLUXO_SECRET_KEY=lint $(BIN)/mypy
	FLUXO_SECRET_KEY=lint DATABASE_URL=sqlite://:memory: $(BIN)/python -m django makemigrations --check --dry-run --settings fluxo.settings

# After a change to the dependencies in pyproject.toml. Needs uv.
COMPILE := uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml
lock:
	$(COMPILE) -o requirements.txt
	$(COMPILE) --extra dev -c requirements.txt -o requirements-dev.txt

.venv/.runtime: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

.venv/.development: requirements-dev.txt .venv/.runtime
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@
