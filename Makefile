# Every target sets up .venv first. DATA picks the competition, and ARGS passes flags on.
PYTHON ?= $(shell for p in python3 python3.13 python3.12 python3.11 python; do \
	$$p -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))' 2>/dev/null \
	&& echo $$p && break; done)
MODEL ?= xgb
TRIALS ?= 50

BIN := .venv/bin
READY := .venv/ready
PRIMETIME := $(BIN)/primetime
# app/ installs as `primetime` itself, and these folders inside it.
FOLDERS := audit submissions ensembles models features competition runtime

# A download goes to DATA, and otherwise to data/.
DOWNLOADS := $(or $(DATA),data)
quoted = '$(subst ','\'',$(1))'

# Without DATA: data/ if it holds anything, and otherwise the simulated demo.
ifeq ($(strip $(DATA)),)
override DATA := $(if $(wildcard data/*),data,demo)
FIRST := $(if $(wildcard data/*),say-data,say-demo)
endif
DIR = $(call quoted,$(DATA))

.PHONY: help demo download check report features oof tune ensemble leaderboard submit run clean test test-slow lint bench lock say-data say-demo

help:
	@sed -n 's/^\([a-z-]*\):.*## /make \1|/p' Makefile | awk -F'|' '{printf "%-18s%s\n", $$1, $$2}'

demo: $(READY) ## Simulate a competition, run it and score the submission
	@$(PRIMETIME) simulate demo
	@$(PRIMETIME) run demo $(ARGS)
	@$(PRIMETIME) leaderboard demo 2>/dev/null
	@$(PRIMETIME) score demo/submission.csv demo/answers.csv

download: $(READY) ## Fetch the files of COMPETITION=name from Kaggle
	@$(PRIMETIME) download $(call quoted,$(DOWNLOADS)) $(call quoted,$(COMPETITION)) $(ARGS)

check: $(READY) $(FIRST) ## Check the files, labels, features and models
	@$(PRIMETIME) check $(DIR) $(ARGS)

features: $(READY) $(FIRST) ## Build the feature sets of DATA=folder
	@$(PRIMETIME) features $(DIR) $(ARGS)

oof: $(READY) $(FIRST) ## Out-of-fold and test predictions of MODEL=xgb
	@$(PRIMETIME) oof $(DIR) '$(MODEL)' $(ARGS)

tune: $(READY) $(FIRST) ## Search the parameters of MODEL=xgb, for TRIALS=50
	@$(PRIMETIME) tune $(DIR) '$(MODEL)' --trials '$(TRIALS)' $(ARGS)

ensemble: $(READY) $(FIRST) ## Blend or stack the runs
	@$(PRIMETIME) ensemble $(DIR) $(ARGS)

leaderboard: $(READY) $(FIRST) ## List the runs, best first
	@$(PRIMETIME) leaderboard $(DIR) $(ARGS)

submit: $(READY) $(FIRST) ## Write the best submission
	@$(PRIMETIME) submit $(DIR) $(ARGS)

run: $(READY) $(FIRST) ## Fit the default models, blend them and submit
	@$(PRIMETIME) run $(DIR) $(ARGS)

report: $(READY) $(FIRST) ## Write report.html in the competition's folder
	@$(PRIMETIME) report $(DIR) $(ARGS)

clean: $(READY) $(FIRST) ## Free the cache, and keep runs, studies and submissions
	@$(PRIMETIME) clean $(DIR)

test: $(READY) ## Run the tests
	$(BIN)/pytest -n 2 --dist loadfile -m 'not slow' $(ARGS)

test-slow: $(READY) ## Run the slow tests, which take whole commands from end to end
	$(BIN)/pytest -n 2 --dist worksteal -m slow $(ARGS)

# The type checker and the import checker need the installed shape on disk.
lint: $(READY) ## Check style, types and the order of imports between folders
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@rm -rf build/typecheck && mkdir -p build/typecheck/primetime
	@cd build/typecheck/primetime && ln -s ../../../app/[!_]* ../../../app/__init__.py $(FOLDERS:%=../../../%) .
	MYPYPATH=build/typecheck $(BIN)/mypy -p primetime -p benchmarks
	PYTHONPATH=build/typecheck $(BIN)/lint-imports --no-cache

bench: $(READY) ## Measure accuracy, time and memory: all of it, or ONLY=name
	$(BIN)/python -m benchmarks $(ONLY) $(ARGS)

# node2vec is added by hand, since it pins an old NumPy that it does not need.
lock: $(READY) ## Pin new dependencies, or with ARGS=--upgrade all of them again
	$(BIN)/python -m pip install -q uv
	cp requirements.lock requirements.lock.new
	$(BIN)/uv pip compile -q pyproject.toml cpu-builds.txt --override cpu-builds.txt --extra dev \
		--universal --python-version 3.11 --no-header --no-annotate -o requirements.lock.new $(ARGS)
	echo 'node2vec==0.5.0' >> requirements.lock.new && mv requirements.lock.new requirements.lock

say-data:
	@echo 'Using data/. DATA=folder picks another competition.' >&2

say-demo: $(READY)
	@echo 'data/ holds no competition, so this is the simulated demo. DATA=folder picks yours.' >&2
	@$(PRIMETIME) simulate demo >/dev/null

$(READY): requirements.lock pyproject.toml
	@test -n '$(PYTHON)' || { echo 'Primetime needs Python 3.11 to 3.13. Install one, or set PYTHON.'; exit 1; }
	@echo 'Setting up .venv. This takes a few minutes, once.' >&2
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install -q --disable-pip-version-check --no-deps -r requirements.lock
	@$(BIN)/python -m pip install -q --disable-pip-version-check --no-deps -e .
	@$(BIN)/python -m compileall -q app $(FOLDERS)
	@touch $@
