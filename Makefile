PYTHON ?= python3
# Looked up without .venv, which could otherwise be made again from its own Python.
OWN_PYTHON := PATH="$(PATH)" $(PYTHON)
IS_SUPPORTED := -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))'
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export DVC_NO_ANALYTICS := 1

ENGINE ?= docker
IMAGE ?= causalmint:cuda

PYTEST := OMP_NUM_THREADS=1 .venv/bin/pytest --numprocesses=2 --dist=loadfile
INSTALLED := .venv/.installed
# A workspace from `causalmint init` has causalmint as a wheel, and a checkout has its source.
WHEEL := $(wildcard vendor/causalmint-*.whl)

.PHONY: repro image repro-gpu test test-slow test-slowest gpu-check test-container test-light lint docs schemas lock

repro: $(INSTALLED)  ## build release/candidate from params.yaml
	@git rev-parse --git-dir >/dev/null 2>&1 || .venv/bin/dvc config --local core.no_scm true
	.venv/bin/causalmint repro

image:
	$(ENGINE) build --tag '$(IMAGE)' $(BUILD_ARGS) .

repro-gpu: export CAUSALMINT_CONTAINER := $(IMAGE)
repro-gpu: export CAUSALMINT_ENGINE := $(ENGINE)
repro-gpu: export CAUSALMINT_DEVICE := cuda
repro-gpu: $(INSTALLED) image  ## as repro, but fit and generate run afresh, on the GPU
	.venv/bin/dvc repro ingest
	.venv/bin/dvc repro --force --single-item fit generate
	.venv/bin/dvc repro

# The targets below are for a checkout of causalmint.

# In the order of their paths, the long files come early, so both workers end together.
test: $(INSTALLED)
	$(PYTEST) --no-loadscope-reorder -m 'not slow and not slowest and not light'

test-slow: $(INSTALLED)
	$(PYTEST) -m slow

test-slowest: $(INSTALLED)
	$(PYTEST) -m slowest

gpu-check: $(INSTALLED)  ## the CUDA tests and benchmarks; needs a GPU and the source of aqi
	.venv/bin/python -c 'import torch; assert torch.cuda.is_available(), "no GPU was found"'
	.venv/bin/pytest tests/generators/causaltime/test_cuda.py
	.venv/bin/causalmint stage ingest aqi
	.venv/bin/python benchmarks/speed.py data/aqi/source.zarr --device cuda
	.venv/bin/python benchmarks/scale.py aqi --count 10000 --length 1000 --until generate
	for stage in ingest fit generate; do .venv/bin/causalmint stage $$stage weather_suite || exit; done
	.venv/bin/python benchmarks/suites.py data/weather_suite --graphs 40 --device cuda

test-container: $(INSTALLED)  ## needs root, buildah, debootstrap and Apptainer
	.venv/bin/pytest tests/image

test-light: $(INSTALLED)  ## installs packages into a new environment; run `make repro` first
	.venv/bin/pytest -m light tests/test_light_install.py

docs: $(INSTALLED)  ## the manual as a site, in site/
	test -x .venv/bin/mkdocs || .venv/bin/pip install --quiet --constraint requirements.lock -e '.[docs]'
	.venv/bin/mkdocs build

lint: $(INSTALLED)
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache
	test -x .venv/bin/hadolint || .venv/bin/pip install --quiet -e '.[hadolint]'
	.venv/bin/hadolint Dockerfile

schemas: $(INSTALLED)  ## export the pydantic models to schemas/
	.venv/bin/python -m causalmint.cli.schemas schemas

lock:  ## resolve pyproject.toml afresh into requirements.lock; torch keeps its locked version
	rm -rf .scratch/lock
	$(OWN_PYTHON) -m venv .scratch/lock
	.scratch/lock/bin/pip install $$(grep '^torch==' requirements.lock) -e '.[dev]'
	.scratch/lock/bin/pip freeze --all --exclude pip --exclude-editable | sed 's/+[a-z0-9]*$$//' \
		| grep -v -E '^(nvidia-|cuda-|triton)' > .scratch/lock/frozen
	mv .scratch/lock/frozen requirements.lock
	rm -rf .scratch/lock

# The .venv of a failed attempt holds no packages, and is replaced. Any other may be the user's own.
define CREATE_VENV
if ! $(OWN_PYTHON) $(IS_SUPPORTED) 2>/dev/null; then \
	found=$$($(OWN_PYTHON) --version 2>&1) || found="not installed"; \
	echo "causalmint needs Python 3.11 to 3.13, and $(PYTHON) is $$found." >&2; \
	echo "Install one of those and name it, as in: make repro PYTHON=python3.12" >&2; \
	exit 1; \
fi; \
if [ -e .venv ] && { [ ! -f .venv/pyvenv.cfg ] || ls .venv/lib/*/site-packages \
		| grep -v -E '^(pip|setuptools)-' | grep -q dist-info; }; then \
	found=$$(.venv/bin/python --version 2>&1) || found="no Python that runs"; \
	echo "causalmint needs Python 3.11 to 3.13, and .venv has $$found." >&2; \
	echo "It is not empty, so it was left as it is. Remove or rename it, and run make again." >&2; \
	exit 1; \
fi; \
rm -rf .venv && $(OWN_PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }
endef

$(INSTALLED): requirements.lock $(or $(WHEEL),pyproject.toml)
	@.venv/bin/python $(IS_SUPPORTED) 2>/dev/null || { $(CREATE_VENV); }
	@test -x .venv/bin/pip || .venv/bin/python -m ensurepip --default-pip
	.venv/bin/pip install --quiet -r requirements.lock
	.venv/bin/pip install --quiet --no-deps --force-reinstall $(or $(WHEEL),-e .)
	touch $@
