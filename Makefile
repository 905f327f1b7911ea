PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
COMPILE := $(BIN)/uv pip compile pyproject.toml --python-version 3.11 --quiet --no-header --no-annotate \
	--no-emit-package opencv-python

.PHONY: setup demo test lint bench lock

setup: .venv/installed

# requirements.txt is complete, so --no-deps is safe. It keeps StainTools from pulling in the desktop
# OpenCV, which needs libGL and overwrites the headless one.
.venv/installed: requirements.txt requirements-gpu.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "$$(grep '^uv==' requirements.txt)"
	$(INSTALL) --no-deps --compile-bytecode -r requirements.txt -e .
	if nvidia-smi -L >/dev/null 2>&1; then $(INSTALL) --no-deps -r requirements-gpu.txt; fi
	@echo "Compiling UMAP's kernels, which a first run would otherwise wait for"
	$(BIN)/python -c 'import numpy; from sitesig.models.activation_map import project; project(numpy.eye(40), 0)'
	touch $@

demo: setup
	$(BIN)/sitesig demo demo

test: setup
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -n 3 --dist loadscope

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Over two hours in all. Each also runs alone, as `python -m benchmarks.NAME`.
ACCURACY := verdicts 'verdicts --real --cohorts 100' howard_clinical demo_verdicts stain_agreement \
	fine_tuned_sites 'detection_prostate --seed 100' detection_scanners
# These need an idle machine.
SPEED := images learning folds audit scale interfaces detection detection_demo
BENCHMARKS := $(ACCURACY) $(SPEED)

bench: setup
	missed=; for name in $(BENCHMARKS); do \
		echo "## $$name, from $$(date +%T)"; $(BIN)/python -m benchmarks.$$name || missed="$$missed $$name"; done; \
	test -z "$$missed" || { echo "Failed, or missed a bar:$$missed"; exit 1; }

lock: setup
	$(COMPILE) $(foreach extra,slides cluster vahadane cvxpy dev,--extra $(extra)) -o requirements.txt
	$(COMPILE) --extra gpu -c requirements.txt -o .venv/gpu.txt
	grep '^nvidia-' .venv/gpu.txt >requirements-gpu.txt
