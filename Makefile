# Every target installs what it needs: Python packages into $(VENV), and Debian's where missing.
VENV ?= .venv
PYTHON ?= python3
export PATH := $(abspath $(VENV))/bin:$(PATH)
export PYTHONPATH := $(CURDIR)/python

FILES = $(wildcard $(shell git ls-files --cached --others --exclude-standard))
C_FILES = $(filter %.c %.h %.cu %.cuh %.cpp %.hpp,$(FILES))
SANITIZE := -g1 -O1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all \
	-fno-sanitize-address-use-after-scope
ARM_CMOCKA := $(CURDIR)/build/arm64-cmocka
FUZZ_SECONDS ?= 300

.PHONY: build demo test test-builds test-long test-gpu bench fuzz lint format

# $(call make_in,folder,CMake options)
make_in = cmake -S . -B build/$(1) -G Ninja $(2) >/dev/null && cmake --build build/$(1)
# The same with the C tests, which it then runs.
test_in = $(call make_in,$(1),-DOPWELD_TESTS=ON -DOPWELD_WERROR=ON $(2)) && \
	ctest --test-dir build/$(1) --output-on-failure --parallel 2

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

.PRECIOUS: $(VENV)/%.installed
$(VENV)/%.installed: requirements/%.txt | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet --requirement $<
	@touch $@

# Set for their first build too, or they would compile everything twice.
lint test: STRICT := -DOPWELD_WERROR=ON

build: $(VENV)/base.installed
	@$(call make_in,dev,$(STRICT) -DOPWELD_PYTHON=ON -DOPWELD_BENCH=ON -DPython_EXECUTABLE=$(abspath $(VENV))/bin/python)

demo: build
	@python -m examples.demo

# make test OPS=relu6_grad,lamb_next_right
test: build $(VENV)/test.installed
ifdef OPS
	pytest -q tests/ops --ops $(OPS)
else
	@tools/need-debian libcmocka-dev git graphviz pkgconf
	@$(call test_in,dev)
	pytest -q
endif

# The C tests under sanitizers, with clang, without OpenMP, and on NEON.
test-builds: $(VENV)/base.installed $(ARM_CMOCKA)/usr
	@tools/need-debian libcmocka-dev clang-22 gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
	@$(call test_in,sanitized,-DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS="$(SANITIZE)")
	@$(call test_in,clang,-DCMAKE_C_COMPILER=clang-22 -DOPWELD_OPENMP=OFF)
	@$(call test_in,neon,--toolchain cmake/aarch64-qemu.cmake -DCMAKE_PREFIX_PATH=$(ARM_CMOCKA)/usr)

$(ARM_CMOCKA)/usr:
	tools/fetch-arm64-cmocka $(ARM_CMOCKA)

# Every float through exp and log, and tensors above 2^31 elements. It needs 20 GB of memory.
test-long: build $(VENV)/test.installed
	@tools/need-debian libcmocka-dev
	@$(call make_in,dev,-DOPWELD_TESTS=ON)
	OPWELD_EVERY_FLOAT=1 ctest --test-dir build/dev --verbose --parallel 2 -R test_numbers
	pytest -q -m long

# All that needs a GPU. compute-sanitizer comes with the CUDA toolkit.
test-gpu: build $(VENV)/bench.installed
	python -c 'import opweld; print(opweld.describe_gpu())'
	pytest -q
	for tool in memcheck racecheck; do \
		compute-sanitizer --tool $$tool --target-processes all --error-exitcode 1 \
			python -m pytest -q tests/cuda -k "a_gpu_agrees and not beyond_32_bits" || exit; \
	done
	python -m bench --device cuda --output build/bench-gpu

# make bench ARGS=--quick; make bench ARGS="'lamb.*BERT' --threads 1"
bench: build $(VENV)/bench.installed
	@python -m bench $(ARGS)

fuzz: build $(VENV)/test.installed
	@tools/need-debian libcmocka-dev clang-22 libclang-rt-22-dev
	@$(call make_in,fuzz,-DOPWELD_TESTS=ON -DOPWELD_OPENMP=OFF -DCMAKE_C_COMPILER=clang-22 \
		-DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS="$(SANITIZE) -fsanitize=fuzzer-no-link")
	cd build/fuzz && tests/c/fuzz_graph -max_total_time=$(FUZZ_SECONDS) -max_len=1024 -timeout=10
	PYTHONPATH=python:tests python fuzz/files.py --seconds $(FUZZ_SECONDS)

lint: build $(VENV)/lint.installed
	@tools/need-debian libcmocka-dev git libomp-22-dev
	@$(call make_in,dev,-DOPWELD_TESTS=ON)
	@python tools/check_text.py $(FILES)
	@clang-format --dry-run --Werror $(C_FILES)
	ruff format --check --quiet
	ruff check --quiet
	mypy
	python tools/tidy.py build/dev

format: build $(VENV)/lint.installed
	@python tools/generate.py
	@clang-format -i $(C_FILES)
	@ruff format --quiet
	@ruff check --quiet --fix
