PYTHON ?= python$(shell cat .python-version)
VENV := .venv
BIN := $(VENV)/bin

version_of = $(shell $(1) -c 'import sys; print(*sys.version_info[:2], sep=".")' 2>/dev/null)
VERSION := $(call version_of,$(PYTHON))

# The Python into which `make wheel` installs.
WHEEL_PYTHON ?= $(PYTHON)

.PHONY: demo test lint docs wheel

demo: $(VENV)/.installed
	$(BIN)/gramian demo

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-dev
	$(BIN)/mkdocs build --strict

# Builds dist/*.whl, installs it in an empty environment outside the checkout, and runs the demo.
wheel: $(VENV)/pyvenv.cfg
	rm -f dist/gramian-*.whl
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .
	set -eu; folder=$$(mktemp -d); trap 'rm -rf "$$folder"' EXIT; \
	$(WHEEL_PYTHON) -m venv "$$folder/env"; cd "$$folder"; \
	env/bin/python -m pip install --quiet --no-compile "$(CURDIR)"/dist/gramian-*.whl; \
	test -f env/lib/*/site-packages/gramian/py.typed; \
	env/bin/python --version; \
	env/bin/gramian demo --output report.html; \
	test -s report.html

# An environment of another version is out of date, however new it is.
ifneq ($(VERSION),$(call version_of,$(BIN)/python))
.PHONY: $(VENV)/pyvenv.cfg
endif

$(VENV)/pyvenv.cfg:
	$(if $(VERSION),,$(error $(PYTHON) was not found. Get it with "uv python install $(shell cat .python-version)" or from python.org, or name a later one, as in "make demo PYTHON=python3.15"))
	$(PYTHON) -m venv --clear $(VENV)

$(VENV)/.installed: pyproject.toml $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.installed
