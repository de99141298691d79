PYTHON ?= python3
BIN = .venv/bin
INSTALLED = .venv/installed
PYTEST = $(BIN)/pytest --numprocesses 2 --dist loadfile
X86 ?= build/x86

.PHONY: demo lab test test-full test-x86 lint

demo: $(INSTALLED)-plain
	$(BIN)/gpfdask demo

lab: $(INSTALLED)-lab
	$(BIN)/jupyter lab notebooks

test: lint
	$(PYTEST)

# Kernels check no bounds unless they are told to, so the quick tests run again with checks.
test-full: lint
	$(PYTEST) -m "full or not full"
	NUMBA_BOUNDSCHECK=1 $(PYTEST)

test-x86: $(INSTALLED)-dev
	$(BIN)/python -m tests.x86 $(X86)

lint: $(INSTALLED)-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(INSTALLED)-lab: EXTRAS = [lab]
$(INSTALLED)-dev: EXTRAS = [dev]
$(INSTALLED)-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".$(EXTRAS)"
	touch $@

# Checked first, since a .venv of an older Python would outlast the mistake.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "$(PYTHON) is not Python 3.11 or later. Name one: make PYTHON=python3.11 ..." >&2; exit 1; }
	$(PYTHON) -m venv .venv
