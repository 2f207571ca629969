# `make demo` runs the main job, and `make test` the tests. Each makes .venv first if it has to.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
METER = examples/meter/meter.toml
WEEK = --data examples/meter/week.csv

.PHONY: demo test test-all lint benchmarks

demo: $(VENV)/installed-all
	$(BIN)/mcufit generate $(METER) -o out
	$(BIN)/mcufit check $(METER) --dir out $(WEEK)
	$(BIN)/mcufit hil $(METER) --board sim-m4 $(WEEK)

test: $(VENV)/installed-dev
	$(BIN)/pytest -n 2 --dist worksteal

test-all: $(VENV)/installed-dev
	ALL_CASES=true $(BIN)/pytest -n 2 --dist worksteal

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(VENV)/installed-all
	$(BIN)/python -m benchmarks

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# The file's name ends in the extra that was installed.
$(VENV)/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@
