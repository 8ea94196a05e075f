PYTHON ?= python3
BIN := .venv/bin
LOWEST ?= build/lowest
# The pinned NumPy and PyTorch have no wheels for Python 3.15, so there pip takes the newest.
PINS := $$($(BIN)/python -c "import sys; print('--constraint constraints.txt' * (sys.version_info < (3, 15)))")
INSTALL := $(BIN)/pip install --quiet $(PINS) $(PIP_FLAGS)

.PHONY: install demo workbench test verify lowest lint docs

install: .venv/.installed

demo: install
	$(BIN)/syntaxlens demo --out demo-out

workbench: install
	$(BIN)/syntaxlens workbench

test: .venv/.installed-dev tests/node_modules
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

verify: .venv/.installed-dev tests/node_modules
	$(BIN)/pytest --numprocesses 2 -m verify $(ARGS)

# The tests with the oldest release of each library that pyproject.toml admits.
lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet uv
	$(LOWEST)/bin/uv pip compile --quiet --python $(LOWEST)/bin/python --resolution lowest-direct \
	  --extra cluster --output-file $(LOWEST)/pins.txt pyproject.toml
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST)/bin/python --requirements $(LOWEST)/pins.txt \
	  --editable . gensim hypothesis mypy playwright pytest pytest-xdist statsmodels
	$(LOWEST)/bin/pytest $(ARGS)

docs: .venv/.installed-dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(INSTALL) --editable ".[dev]"
	touch $@

# For the browser tests, which skip without it.
tests/node_modules: tests/package.json
	-npm install --silent --no-package-lock --ignore-scripts --prefix tests && touch $@
