# Each target sets up .venv first, if it has to. Pass flags as in: make train ARGS="--rules vegas"
PYTHON ?= python3
BIN := .venv/bin
# An empty file for each set of extras marks it as installed.
INSTALLED := .venv/installed
DEV := $(INSTALLED)-dev
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4

.PHONY: install train evaluate play web tensorboard test test-all test-examples test-jax test-oldest lint

install: $(INSTALLED)

train: $(INSTALLED)
	$(BIN)/python -m train.ppo $(ARGS)

evaluate: $(INSTALLED)
	$(BIN)/python -m evaluate $(ARGS)

play: $(INSTALLED)
	$(BIN)/python -m evaluate.play $(ARGS)

web: $(INSTALLED)
	$(BIN)/python -m evaluate.play --web $(ARGS)

tensorboard: $(INSTALLED)
	$(BIN)/tensorboard --logdir runs --host 127.0.0.1

test: $(DEV)
	$(PYTEST) -m "not slow" $(ARGS)

test-all: $(INSTALLED)-slow-tests
	$(PYTEST) $(ARGS)

test-examples: $(DEV) $(INSTALLED)-examples
	$(PYTEST) tests/libraries tests/test_docs.py $(ARGS)

test-jax: .venv/jax/installed
	OMP_NUM_THREADS=1 .venv/jax/bin/python -m pytest -n auto --maxprocesses 4 -m "not slow" \
		-k jax tests/test_jax.py tests/test_api.py tests/test_docs.py $(ARGS)

# Every ">=" in pyproject.toml becomes "==", in an environment of its own.
test-oldest:
	$(PYTHON) -m venv .venv/oldest
	grep -o '"[a-z][^ "]*>=[0-9.]*' pyproject.toml | grep -v setuptools \
		| sed 's/"//; s/\[.*\]//; s/>=/==/' > .venv/oldest/constraints.txt
	.venv/oldest/bin/python -m pip install --quiet -c .venv/oldest/constraints.txt -e ".[dev]"
	OMP_NUM_THREADS=1 .venv/oldest/bin/python -m pytest -n auto --maxprocesses 4 $(ARGS)

lint: $(DEV)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	touch $@

# gymnax needs an older Gymnasium, so it gets a small environment that borrows the rest from .venv.
SITE_PACKAGES := -c "import sysconfig; print(sysconfig.get_path('purelib'))"
.venv/jax/installed: $(DEV)
	$(BIN)/python -m venv --without-pip .venv/jax
	$(BIN)/python $(SITE_PACKAGES) > "$$(.venv/jax/bin/python $(SITE_PACKAGES))/borrowed.pth"
	.venv/jax/bin/python -m pip install --quiet --no-compile -c constraints.txt -e ".[jax-tests]"
	touch $@

$(INSTALLED)-%: $(INSTALLED)
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[$*]"
	touch $@
