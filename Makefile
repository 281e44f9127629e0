PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint papers bench compare

papers bench compare: export SPANWISE_REFERENCE_DATA ?= ../shared/data

run: .venv/.run
	$(BIN)/spanwise serve $(ARGS)

test: .venv/.dev
	$(BIN)/pytest $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

papers: .venv/.run
	$(BIN)/python -m examples.papers

# These variables pin OpenBLAS to an older processor, which would slow the peers.
bench: .venv/.dev
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ARGS)

compare: .venv/.dev
	$(BIN)/python -m benchmarks.comparing

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/.run
