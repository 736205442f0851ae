PYTHON ?= python3
BIN := .venv/bin
KERNELS := $(wildcard $(addprefix native/driveload_native/*.,pyx pxd pxi h))
# Many tests wait in real time, so there are more workers than cores, each with one thread. A file stays on one worker,
# which makes its fixtures once. Hundreds of commands are started, and none should have to compile the sources again.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --dist loadfile --no-loadscope-reorder

.NOTPARALLEL:
.PHONY: demo test test-slow soak lint bench starter clean

demo: .venv/runtime .venv/kernels
	$(BIN)/driveload demo

test: lint
	$(PYTEST) -n 4 -m 'not slow and not sabotage'

test-slow: .venv/dev .venv/kernels
	$(PYTEST) -n 3 -m slow --timeout 900 --durations 20

soak: .venv/dev .venv/kernels
	DRIVELOAD_SOAK=1 $(BIN)/pytest -s --timeout 0 tests/service/test_soak_virtual.py tests/service/test_soak_live.py

lint: .venv/dev .venv/kernels
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml --ignore-disjoint-bases driveload_native
	$(BIN)/lint-imports

bench: .venv/bench .venv/peers .venv/kernels
	$(BIN)/python tests/benchmarks $(ONLY)

starter: .venv/dev .venv/kernels
	PATH="$(CURDIR)/$(BIN):$$PATH" models/rebuild "$${DRIVELOAD_TEST_DATA:-../shared/data}"

clean:
	rm -rf .venv build dist *.egg-info native/driveload_native/*.so

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/dev: EXTRAS = [dev,deep,image]
.venv/bench: EXTRAS = [bench]

# Building in the environment, not apart from it, lets a changed kernel be compiled alone.
.venv/runtime .venv/dev .venv/bench: pyproject.toml setup.py | $(BIN)/python
	$(BIN)/pip install --quiet "setuptools>=77" "Cython>=3.1"
	$(BIN)/pip install --quiet --no-build-isolation --editable ".$(EXTRAS)"
	touch $@ .venv/kernels

# These would hold back the environment's numpy and pandas, so they get a folder of their own.
.venv/peers: | $(BIN)/python
	$(BIN)/pip install --quiet --no-warn-conflicts --target $@ aeon neurokit2 sktime-cython

.venv/kernels: $(KERNELS)
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@
