PYTHON ?= python3
PYTHON_3_13 ?= python3.13
VENV := .venv
BIN := $(VENV)/bin
KERNELS := $(wildcard $(addprefix native/driveload_native/*.,pyx pxd pxi h))
# Many tests wait in real time, so there are more workers than cores, each with one thread. A file stays on one worker,
# which makes its fixtures once. Hundreds of commands are started, and none should have to compile the sources again.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --dist loadfile --no-loadscope-reorder
# A second environment, whose kernels lie beside the first's under their own suffix.
ON_3_13 = CC=clang PIP_COMPILE=false $(MAKE) VENV=$(VENV)/3.13 PYTHON=$(PYTHON_3_13)

.NOTPARALLEL:
.PHONY: demo test test-quick test-3.13 test-slow test-installer update-trials soak lint bench starter clean

demo: $(VENV)/runtime $(VENV)/kernels
	$(BIN)/driveload demo

test: lint test-quick

test-quick: $(VENV)/dev $(VENV)/kernels
	$(PYTEST) -n 3 -m 'not slow and not sabotage' $(ONLY)

test-3.13:
	$(ON_3_13) test-quick

test-slow: $(VENV)/dev $(VENV)/kernels
	$(PYTEST) -n 3 -m slow --timeout 900 --durations 20

test-installer: $(VENV)/dev $(VENV)/kernels
	DRIVELOAD_INSTALLER=1 $(BIN)/pytest tests/image/test_installer.py

update-trials: $(VENV)/dev $(VENV)/kernels
	DRIVELOAD_SOAK=1 $(BIN)/pytest -s tests/image/test_updates.py

soak: $(VENV)/dev $(VENV)/kernels
	DRIVELOAD_SOAK=1 $(BIN)/pytest -s --timeout 0 tests/service/test_soak_virtual.py tests/service/test_soak_live.py

lint: $(VENV)/dev $(VENV)/kernels
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml --ignore-disjoint-bases driveload_native
	$(BIN)/lint-imports

bench: $(VENV)/bench $(VENV)/peers $(VENV)/mediapipe $(VENV)/pydre $(VENV)/kernels
	$(BIN)/python tests/benchmarks $(ONLY)

starter: $(VENV)/dev $(VENV)/kernels
	PATH="$(CURDIR)/$(BIN):$$PATH" models/rebuild "$${DRIVELOAD_TEST_DATA:-../shared/data}"

clean:
	rm -rf $(VENV) build dist *.egg-info native/driveload_native/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/dev: EXTRAS = [dev,deep,image]
$(VENV)/bench: EXTRAS = [bench]

# It is plain Python and works on 3.13, which it does not declare.
OPENDBC := $(shell grep -o 'opendbc==[0-9.]*' pyproject.toml)

# Building in the environment, not apart from it, lets a changed kernel be compiled alone.
$(VENV)/runtime $(VENV)/dev $(VENV)/bench: pyproject.toml setup.py | $(BIN)/python
	$(BIN)/pip install --quiet "setuptools>=77" "Cython>=3.1"
	$(BIN)/pip install --quiet --no-build-isolation --editable ".$(EXTRAS)"
	$(if $(EXTRAS),$(BIN)/pip install --quiet --ignore-requires-python $(OPENDBC))
	touch $@ $(VENV)/kernels

# These would hold back the environment's numpy and pandas, so they get a folder of their own.
$(VENV)/peers: | $(BIN)/python
	$(BIN)/pip install --quiet --no-warn-conflicts --target $@ aeon neurokit2 sktime-cython

# Only what its face mesh imports. Where it has no wheel, only its own rows are left out.
$(VENV)/mediapipe: | $(BIN)/python
	$(BIN)/pip install --quiet --no-deps --target $@ mediapipe==0.10.21 'protobuf<5' 'numpy<2' absl-py attrs || rm -rf $@

# pydre needs a newer Python, and fails with polars 2. Without that Python, only its own row is left out.
$(VENV)/pydre:
	$(PYTHON_3_13) -m venv $@ && $@/bin/pip install --quiet pydre 'polars<2' || rm -rf $@

# For the test and the benchmark of `scene train`. On Linux, PyPI's PyTorch brings 5 GB of CUDA, and conda-forge's need not.
# This Python also sees the packages of the first, after its own.
$(VENV)/torch: VERSION = $(shell $(BIN)/python -c 'import sysconfig; print(sysconfig.get_python_version())')
$(VENV)/torch: PACKAGES = lib/python$(VERSION)/site-packages
$(VENV)/torch: | $(VENV)/dev
	micromamba create --quiet --yes --no-pyc --prefix $(abspath $@) --channel conda-forge python=$(VERSION) pytorch-cpu 'torchvision=*=cpu*' \
		&& $@/bin/python -m pip install --quiet --no-compile segmentation-models-pytorch onnxscript || { rm -rf $@; false; }
	echo "import site; site.addsitedir('$(abspath $(VENV))/$(PACKAGES)')" > $@/$(PACKAGES)/checkout.pth

$(VENV)/kernels: $(KERNELS)
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@
