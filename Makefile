PYTHON ?= python3
# More workers than two cores, as many tests wait for a server. A file's tests share theirs.
PYTEST_ARGS ?= --numprocesses 3 --dist loadfile --no-loadscope-reorder
# Without servers to share, an idle worker may take any test from a busy one.
CHECK_ARGS ?= --numprocesses 3 --dist worksteal

BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check
KAFKA := .cache/kafka
DEBEZIUM := .cache/debezium
STREAMS := .cache/streams
FLINK := .cache/flink
JARS := $(addsuffix /.jars,$(KAFKA) $(DEBEZIUM) $(STREAMS) $(FLINK))
# Only for `make debezium-campaign`.
PLUGINS := .cache/plugins
SPRING := .cache/spring
DEPLOY := .cache/deploy

.PHONY: demo check test test-no-servers lint bench campaign repair-campaign failover-campaign sender-campaign debezium-campaign soak fuzz simulation generate constraints programs servers
.DELETE_ON_ERROR:

# The tests start the program hundreds of times, and need not compile it each time.
unexport PYTHONDONTWRITEBYTECODE

demo: .venv/.package
	$(BIN)/tlsync demo

# The linters, beside the tests that need only the Python packages. See tests/conftest.py.
check: .venv/.dev
	@$(MAKE) --no-print-directory --jobs=2 --keep-going --output-sync lint test-no-servers

test-no-servers: .venv/.dev
	$(BIN)/pytest --no-servers --quiet -rfE $(CHECK_ARGS)

test: .venv/.dev servers
	$(BIN)/pytest $(PYTEST_ARGS)

# These six are too long for `make test`. See docs/contributing/faults.md.
campaign: .venv/.dev programs $(KAFKA)/.jars
	$(BIN)/python -m tests.campaign $(FAULTS)

repair-campaign: .venv/.dev programs $(KAFKA)/.jars $(DEBEZIUM)/.jars
	$(BIN)/python -m tests.campaign.repairs

failover-campaign: .venv/.dev programs $(KAFKA)/.jars $(DEBEZIUM)/.jars
	$(BIN)/python -m tests.campaign.failovers

sender-campaign: .venv/.dev programs $(KAFKA)/.jars
	$(BIN)/python -m tests.campaign.library

debezium-campaign: .venv/.dev $(KAFKA)/.jars $(PLUGINS)/.jars $(SPRING)/.jars
	@tests/support/install-programs --mariadb
	$(BIN)/python -m tests.campaign.debezium $(TRIALS)

soak: .venv/.dev programs $(KAFKA)/.jars
	$(BIN)/python -m tests.campaign.soak

# See docs/contributing/benchmarks.md. PEERS names the binaries of other lag exporters.
bench: .venv/.dev programs $(KAFKA)/.jars
	$(BIN)/python -m benchmarks $(BENCHMARKS) $(addprefix --peer ,$(PEERS))

# See docs/contributing/testing.md. `make fuzz FUZZ='debezium --seconds 600'` chooses.
fuzz: .venv/.dev
	$(INSTALL) --constraint constraints.txt --editable '.[fuzz]'
	$(BIN)/python -m tests.fuzz.trials
	$(BIN)/python -m tests.fuzz $(FUZZ)

# See docs/contributing/simulation.md. `make simulation SIMULATION='--histories 5000'` chooses.
simulation: .venv/.dev
	$(BIN)/python -m tests.simulation --histories 100000 --jobs 0 $(SIMULATION)
	$(BIN)/python -m tests.simulation.repairs

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: .venv/.dev
	$(BIN)/python -m alerts
	$(BIN)/python -m dashboards
	$(BIN)/python -m tests.exporter.metrics.test_reference
	$(BIN)/python -m tests.exporter.metrics.test_golden

# Pins the newest versions that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear .cache/newest
	.cache/newest/bin/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	{ echo '# Written by `make constraints`.'; \
	  .cache/newest/bin/pip freeze --exclude-editable; } > constraints.txt
	rm -r .cache/newest

servers: programs $(JARS) $(DEPLOY)/.programs

programs:
	@tests/support/install-programs

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or \
	  sys.exit("tlsync needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.package: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --constraint constraints.txt --editable .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --constraint constraints.txt --editable '.[dev]'
	@touch $@ .venv/.package

$(KAFKA)/.jars: tests/support/pom.xml
# In turn, because two Mavens cannot share a repository.
$(DEBEZIUM)/.jars: tests/support/debezium.pom.xml | $(KAFKA)/.jars
$(STREAMS)/.jars: tests/support/streams.pom.xml | $(DEBEZIUM)/.jars
$(FLINK)/.jars: tests/support/flink.pom.xml | $(STREAMS)/.jars
$(PLUGINS)/.jars: tests/support/plugins.pom.xml | $(DEBEZIUM)/.jars
$(SPRING)/.jars: tests/support/spring.pom.xml | $(PLUGINS)/.jars
$(JARS) $(PLUGINS)/.jars $(SPRING)/.jars: | programs
	rm -rf $(@D)
	mvn --batch-mode --quiet --file $< -DoutputDirectory='$(CURDIR)/$(@D)' \
	  org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
	@touch $@

# Debian has no helm, and only the first generation of docker-compose. Without micromamba, the tests
# look for both on PATH: see tests/deploy/conftest.py.
$(DEPLOY)/.programs:
	@if command -v micromamba >/dev/null; then \
	  micromamba create --yes --quiet --prefix '$(CURDIR)/$(DEPLOY)' --channel conda-forge \
	    kubernetes-helm docker-compose && touch $@; \
	fi
