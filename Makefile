PYTHON ?= python3
BIN := .venv/bin
COMMA := ,
HAS_COMPILER = $(shell echo 'int main(void) { return 0; }' | $(CC) -include stdlib.h -xc - -o /dev/null 2>/dev/null && echo yes)

.PHONY: demo test test-numpy test-sanitized test-versions test-front-end test-windows test-arm bench test-gpu bench-gpu lint wheel-check

demo: .venv/demo.installed
	$(BIN)/python examples/hillshade.py $(GRID)

test: .venv/test.installed
	$(BIN)/pytest -n 2 $(ARGS)

test-numpy: .venv/test.installed
	$(BIN)/python tools/numpy_suite.py $(ARGS)

test-sanitized: .venv/test.installed
	$(BIN)/python tools/sanitized.py $(ARGS)

# "oldest" is Python 3.11 with the lowest versions that pyproject.toml allows. The rest have the newest that install.
VERSIONS ?= oldest 3.12 3.13 3.14 3.14t

# A kernel's text does not depend on the version, so the runs share one cache.
test-versions: $(VERSIONS:%=build/versions/%.installed)
	cache=$$(mktemp -d) && trap 'rm -r "$$cache"' EXIT && for version in $(VERSIONS); do \
	NUMFUSE_TEST_CACHE="$${NUMFUSE_TEST_CACHE:-$$cache}" build/versions/$$version/bin/pytest -n 2 $(ARGS) || exit; done

# What depends most on the version, on the two extremes. Free-threaded Python has the bytecode of its twin.
FRONT_END := tests/dsl/python tests/dsl/tape tests/dsl/ecosystem tests/dsl/functions/test_releases.py \
	tests/dsl/transforms/test_control.py tests/conformance tests/test_threads.py

test-front-end:
	$(MAKE) test-versions VERSIONS="oldest 3.14t" ARGS="$(FRONT_END) $(ARGS)"

test-windows test-arm:
	PYTHON=$(PYTHON) tools/emulated_tests.sh $(@:test-%=%) $(ARGS)

# SUITE is a module of benchmarks/suites, or several.
SUITE ?= arrays

bench: .venv/bench.installed
	for suite in $(SUITE); do $(BIN)/python benchmarks/run.py $$suite $(ARGS) || exit; done

# With no NVIDIA driver these two install nothing more, and say that they skip.
HAS_GPU := $(shell command -v nvidia-smi)

test-gpu: .venv/test.installed $(if $(HAS_GPU),.venv/cuda.installed)
	$(BIN)/pytest -n 2 --cuda=device $(ARGS)

bench-gpu: .venv/$(if $(HAS_GPU),bench-gpu,demo).installed
	$(BIN)/python benchmarks/gpu.py $(ARGS)

# A clone's folder may have any name, so the checkers reach the package through a link called numfuse.
lint: .venv/lint.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	link=$$(mktemp -d) && trap 'rm -r "$$link"' EXIT && ln -s "$(CURDIR)" "$$link/numfuse" && cd "$$link" && \
	"$(CURDIR)/$(BIN)/mypy" --config-file numfuse/pyproject.toml --cache-dir "$(CURDIR)/.mypy_cache" numfuse && \
	"$(CURDIR)/$(BIN)/lint-imports" --config numfuse/pyproject.toml --no-cache

wheel-check:
	PYTHON=$(PYTHON) .ci/check-install

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%.installed: pyproject.toml setup.py $(wildcard csrc/*.[ch]) | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*$(if $(HAS_COMPILER),,$(COMMA)compiler)]'
	$(BIN)/python -m compileall -q __init__.py dsl backends kernels
	touch $@

CONDA_PYTHON = $(if $(filter 3.%t,$*),python-freethreading=$(*:t=),python=$(*:oldest=3.11))
UV_PIP = build/versions/$*/bin/uv --quiet pip
OLDEST = $(UV_PIP) compile --resolution lowest-direct --no-deps --python build/versions/$* pyproject.toml \
	$(addprefix --extra=,scipy sympy pandas xarray dask)

build/versions/%.installed: pyproject.toml setup.py $(wildcard csrc/*.[ch])
	micromamba create --yes --prefix "$(CURDIR)/build/versions/$*" --channel conda-forge --override-channels \
	$(CONDA_PYTHON) uv >/dev/null
	$(if $(filter oldest,$*),$(OLDEST),:) > build/versions/$*.pins
	$(UV_PIP) install --python build/versions/$* --constraints build/versions/$*.pins --editable '.[test]'
	touch $@
