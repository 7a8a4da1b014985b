AGENT ?= scripted
TOOLS := $(CURDIR)/.tools
OLDEST ?= $(TOOLS)/oldest
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
ATTA := $(TARGET)/debug/atta
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
ARCHIVE := atta-$(VERSION)-$(shell rustc -vV | sed -n 's/^host: //p')

# The scripts name exact versions of the tools. These two settings also pin what those tools depend on.
PINS := PIP_CONSTRAINT="$(CURDIR)/scripts/constraints.txt" npm_config_before=2027-01-03

export ATTA_NATS_SERVER ?= $(TOOLS)/bin/nats-server
test test-tools bench drill: export PATH := $(PATH):$(TOOLS)/bin

.PHONY: demo test test-tools test-cluster test-upgrade test-descriptions trials eval-trials lint lint-deploy bench chaos drill dist chart build broker

demo: broker
	@$(PINS) sh scripts/python-tools.sh "$(TOOLS)" || echo "The Python tools could not be installed." >&2
	@PATH="$(TOOLS)/python/bin:$$PATH" sh scripts/demo.sh "$(ATTA)" "$(AGENT)"

test: broker test-tools
	sh scripts/test.sh

test-tools:
	$(PINS) sh scripts/test-tools.sh "$(TOOLS)"
	$(PINS) sh scripts/test-servers.sh "$(TOOLS)"
	$(PINS) sh scripts/test-runners.sh "$(TOOLS)"

test-cluster: build
	test -x "$(TOOLS)/claude/claude" || $(PINS) sh scripts/test-tools.sh "$(TOOLS)"
	ATTA="$(ATTA)" bash tests/cluster/run.sh "$(TOOLS)" $(ONLY)

# No package has these descriptions, so this is no part of CI. docs/jira-and-linear.md says which files FROM needs.
test-descriptions:
	ATTA_DESCRIPTIONS="$(abspath $(FROM))" cargo test --locked -p atta-connectors --test connectors -- --ignored

# This builds an old commit, so it is no part of CI.
test-upgrade: export ATTA_OLDEST := $(OLDEST)/atta
test-upgrade: broker
	sh scripts/oldest.sh "$(OLDEST)"
	cargo test --locked -p atta --test e2e upgrades::
	$(MAKE) test-cluster ONLY=upgrade

trials: broker
	$(PINS) sh tests/trials/tools.sh "$(TOOLS)/trials"
	PATH="$(TOOLS)/trials/bin:$$PATH" python3 -B tests/trials/run.py "$(ATTA)" $(ONLY)

eval-trials: broker
	$(PINS) sh tests/trials/tools.sh "$(TOOLS)/trials"
	PATH="$(TOOLS)/trials/bin:$$PATH" python3 -B tests/trials/evaluate.py "$(ATTA)" $(ONLY)

lint:
	$(PINS) sh scripts/lint.sh "$(TOOLS)"

lint-deploy:
	$(PINS) sh scripts/lint-deploy.sh "$(TOOLS)"

bench: broker
	$(PINS) sh scripts/bench-tools.sh "$(TOOLS)"
	cargo bench --locked -p atta --bench spine -- $(ONLY)

chaos: broker
	$(PINS) sh scripts/test-servers.sh "$(TOOLS)"
	cargo bench --locked -p atta --bench spine -- chaos

drill: broker test-tools
	cargo test --locked -p atta --test e2e on_call::drill -- --ignored --nocapture

dist:
	cargo build --locked --release -p atta
	rm -rf "dist/$(ARCHIVE)"
	mkdir -p "dist/$(ARCHIVE)"
	cp -R "$(TARGET)/release/atta" README.md CHANGELOG.md LICENSE docs examples skills "dist/$(ARCHIVE)/"
	tar -C dist -czf "dist/$(ARCHIVE).tar.gz" "$(ARCHIVE)"
	rm -r "dist/$(ARCHIVE)"

# The packaged chart has IMAGE as its default.
chart:
	sh scripts/chart.sh "$(IMAGE)" "$(VERSION)" dist

build:
	cargo build --locked -p atta

broker: build
	@test -x "$(ATTA_NATS_SERVER)" || sh scripts/broker.sh "$(TOOLS)" "$(ATTA)"
