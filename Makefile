PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint papers bench compare soak openapi

papers bench compare: export SPANWISE_REFERENCE_DATA ?= ../shared/data

run: .venv/.run
	$(BIN)/spanwise serve $(ARGS)

# The kernels are compiled first, or each of the two test processes would do it.
test: .venv/.dev
	$(BIN)/python -c "from spanwise_service.helpers import get_ready; get_ready()"
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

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

soak: .venv/.dev
	$(BIN)/python -m benchmarks.soak $(ARGS)

openapi: .venv/.run
	$(BIN)/spanwise openapi > openapi.json

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/.run
