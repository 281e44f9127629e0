PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
OLDEST := .venv/oldest
# Without cached bytecode, each process that the tests start would compile the source. There are
# more test processes than cores, since the fault tests mostly wait. So idle threads must not spin.
PYTEST := env -u PYTHONDONTWRITEBYTECODE OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4 \
	$(BIN)/pytest -p no:schemathesis --dist loadfile --no-loadscope-reorder

.PHONY: run test test-oldest test-deploy image-check kernels lint papers bench compare soak openapi reference

papers bench compare: export SPANWISE_REFERENCE_DATA ?= ../shared/data

run: .venv/.run
	$(BIN)/spanwise serve $(ARGS)

test: kernels
	$(PYTEST) --numprocesses 5 --ignore tests/deploy $(ARGS)

# With kernels of its own, since each version of Numba would overwrite those of the other.
test-oldest: $(OLDEST)/.ready
	NUMBA_CACHE_DIR="$(CURDIR)/$(OLDEST)/kernels" $(MAKE) test BIN=$(OLDEST)/bin --old-file .venv/.dev

# These install, build and drive other programs, and compile the kernels twice more.
test-deploy: kernels
	$(PYTEST) --numprocesses 3 tests/deploy $(ARGS)

image-check: .venv/.run
	deploy/image/check

# Ahead of the tests, or each of their processes would compile them.
kernels: .venv/.dev
	$(BIN)/python -c "from spanwise_service.runtime.process_pool import get_ready; get_ready()"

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
	$(BIN)/python -m benchmarks.comparing $(ARGS)

soak: .venv/.dev
	$(BIN)/python -m benchmarks.soak $(ARGS)

openapi: .venv/.run
	$(BIN)/spanwise openapi > openapi.json

reference: .venv/.dev
	$(BIN)/python docs/make_reference.py
	$(BIN)/python docs/make_pictures.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/.run

# Installs the pins, and then takes each direct dependency down to its floor.
$(OLDEST)/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear $(OLDEST)
	$(OLDEST)/bin/python -m pip install --quiet --constraint constraints.txt uv
	$(OLDEST)/bin/uv pip install --quiet --python $(OLDEST) --constraint constraints.txt --editable '.[dev]'
	$(OLDEST)/bin/uv pip compile --quiet --python $(OLDEST) pyproject.toml --extra sklearn \
		--resolution lowest-direct --no-deps --no-strip-extras --output-file $(OLDEST)/floors.txt
	$(OLDEST)/bin/uv pip install --quiet --python $(OLDEST) --requirement $(OLDEST)/floors.txt
	touch $@
