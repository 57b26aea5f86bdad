.DEFAULT_GOAL := help
.PHONY: help run check test lint chaos bench smoke clean

PYTHON ?= python3
BIN := .venv/bin
INSTALL := -m pip install --quiet --disable-pip-version-check

# Without cached bytecode, each test process and each connector that it starts would compile anew.
unexport PYTHONDONTWRITEBYTECODE

SYNAPSE := matrix-synapse==1.163.2
GITEA := gitea=1.25.5
OPENCODE := opencode-ai@1.19.5
SRT := @anthropic-ai/sandbox-runtime@0.0.84

help: ## List these targets
	@grep -E '^[a-z]+:.*##' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | expand -t 8

run: .venv/.base ## Install, and run the connector (ARGS="--agent claude" passes flags)
	@$(BIN)/connector run $(ARGS)

check: lint ## Lint, and the tests that need no server or agent program: under a minute
	$(BIN)/pytest --quick -n 2 --dist worksteal -q -rfE $(ARGS)

test: lint .tools/.gitea .tools/.synapse .tools/.opencode .tools/.srt ## Install what the checks need, and run them all
	$(BIN)/pytest -n 4 --dist worksteal $(ARGS)

lint: .venv/.dev ## Only ruff, mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

chaos: .venv/.dev .tools/.gitea .tools/.synapse .tools/.srt ## Kill it 1,000 times and count the answers (ARGS="--cluster")
	$(BIN)/python -m tests.chaos $(ARGS)

bench: .venv/.dev .tools/.synapse .tools/.srt ## Measure speed, memory and growth
	$(BIN)/python -m bench $(ARGS)

smoke: .venv/.dev ## Check a live chat account end to end, with your own configuration
	$(BIN)/python -m tests.smoke $(ARGS)

clean: ## Remove what the other targets installed
	rm -rf .venv .tools

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "connector needs Python 3.11 or newer; try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python $(INSTALL) -c constraints.txt -e .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python $(INSTALL) -c constraints.txt -e '.[claude,discord,e2ee,cluster,dev]'
	@touch $@ .venv/.base

# Synapse has its own licence and its own pins, so it gets its own environment.
.tools/.synapse:
	$(PYTHON) -m venv .tools/synapse
	.tools/synapse/bin/python $(INSTALL) $(SYNAPSE)
	@touch $@

# Without micromamba, the tests that need Gitea skip and say so.
.tools/.gitea:
	@if command -v micromamba >/dev/null; then \
		micromamba create --quiet --yes --prefix $(CURDIR)/.tools/gitea \
			--override-channels --channel conda-forge $(GITEA) && touch $@; \
	fi

# Without npm, the tests that need opencode skip and say so.
.tools/.opencode:
	@if command -v npm >/dev/null; then \
		npm install --silent --no-audit --no-fund --prefix .tools/node $(OPENCODE) && touch $@; \
	fi

# The sandbox's tests also need bubblewrap, socat and ripgrep, and skip without them.
.tools/.srt:
	@if command -v npm >/dev/null; then \
		npm install --silent --no-audit --no-fund --prefix .tools/srt $(SRT) && touch $@; \
	fi
