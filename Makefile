# Every target installs what it needs: Python packages into $(VENV), and Debian's where missing.
VENV ?= .venv
PYTHON ?= python3
BUILD := build/dev
export PATH := $(abspath $(VENV))/bin:$(PATH)
export PYTHONPATH := $(CURDIR)/python

.PHONY: build test lint format

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

.PRECIOUS: $(VENV)/%.installed
$(VENV)/%.installed: requirements/%.txt | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet --requirement $<
	@touch $@

build: $(VENV)/base.installed
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DOPWELD_PYTHON=ON -DOPWELD_BENCH=ON \
		-DPython_EXECUTABLE=$(abspath $(VENV))/bin/python >/dev/null
	@cmake --build $(BUILD)

C_FILES = $(shell git ls-files -co --exclude-standard '*.c' '*.h' '*.cu' '*.cuh' '*.cpp')

format: $(VENV)/lint.installed
	@clang-format -i $(C_FILES)
	ruff format --quiet
	ruff check --quiet --fix
