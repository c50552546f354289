PYTHON ?= python3
BIN := .venv/bin
PERCENT ?= 100

HEADLINE := backscatter-qpsk backscatter-gaussian backscatter-rician ofdm-cdl-c ofdm-cdl-c-to-umi
# Claims rank strategies on these, so those strategies are trained three times.
RANKED := cdl-c-to-umi qpsk-to-64qam 30-to-120-khz cdl-mix-to-umi qpsk-to-16qam 30-to-60-khz
TRANSFERS := full-finetune partial-finetune feature-extraction
STRATEGIES := no-transfer scratch scratch-full $(TRANSFERS)
PUBLISH := $(BIN)/benchmark run --out leaderboard --profile
each = $(addprefix --$(1) ,$(2))
thrice = $(call each,scenario,$(addprefix ofdm-,$(1))) $(call each,entry,$(2)) --training-seeds 3

.PHONY: run test lint bench docs leaderboard standard-board quick-board paper-board verify

run: .venv/ready
	$(BIN)/benchmark run --scenario backscatter-qpsk --scenario ofdm-cdl-c-to-umi

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -rs --numprocesses 2 --dist worksteal

lint: .venv/ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# With the allocator settings that worker processes have, for the baselines too.
bench: .venv/ready
	MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=268435456 $(BIN)/pytest -q tests/speed --benchmark-columns=min,median,rounds

docs: .venv/ready
	$(BIN)/python -m benchmark.leaderboard.publishing.keys > docs/scenario-keys.md
	$(BIN)/python -m benchmark.leaderboard.publishing.pages

# Hours on 2 cores; it goes on from the records that are there. Headline scenarios come first.
leaderboard: standard-board quick-board

standard-board: .venv/ready
	$(PUBLISH) standard $(call each,scenario,$(HEADLINE))
	$(PUBLISH) standard --scenario ofdm-cdl-c-to-umi --entry hybrid --set min_frames=24576
	$(PUBLISH) standard --scenario ofdm-cdl-c-to-umi --entry lmmse-adapted --set block_errors=600 --set max_frames=65536
	$(PUBLISH) standard --scenario backscatter-qpsk --entry cmnet-dtl --set max_frames=65536
	$(PUBLISH) standard $(call thrice,cdl-c-to-umi,$(STRATEGIES))
	$(PUBLISH) standard $(call thrice,qpsk-to-64qam 30-to-120-khz,scratch-full $(TRANSFERS))
	$(PUBLISH) standard $(call thrice,qpsk-to-16qam 30-to-60-khz,$(TRANSFERS))
	$(PUBLISH) standard $(call thrice,cdl-mix-to-umi,no-transfer full-finetune)
	$(PUBLISH) standard --scenario '*'

quick-board: .venv/ready
	$(PUBLISH) quick --scenario '*'

# The second paper at its own scale, on a GPU. It may be interrupted at any time.
paper-board: .venv/ready
	$(PUBLISH) paper --device cuda --scenario ofdm-cdl-c --entry perfect-csi --entry no-transfer
	$(PUBLISH) paper --device cuda $(call thrice,$(RANKED),$(STRATEGIES))
	$(PUBLISH) paper --device cuda --scenario ofdm-umi-to-cdl --scenario ofdm-target-budget $(call each,entry,$(STRATEGIES))

verify: .venv/ready
	$(BIN)/benchmark leaderboard leaderboard --check
	$(BIN)/benchmark verify leaderboard --batches 1 --percent $(PERCENT)

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
