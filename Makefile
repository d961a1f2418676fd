# Each target installs the programs that it needs. Only Rust has to be there already, and for Gitea, micromamba or conda.

CASES ?= 1000000
# Many tests wait for a process or a clock, so one for each core would leave the cores half idle.
THREADS ?= $(shell expr 3 \* $$(getconf _NPROCESSORS_ONLN))
MACOS = aarch64-apple-darwin
# Every feature but `linux`, which would overrule `portable`.
PORTABLE = portable,sandbox,harness,crash-points

.PHONY: demo test test-portable check-macos install lint test-graphql test-browser test-gitea test-agents test-slurm
.PHONY: laws bench docs tools test-tools

demo: tools
	cargo run --locked -- demo

test: test-tools
	cargo test --locked --all-features -- --test-threads $(THREADS)

# The same tests, with the code that macOS runs in place of that for Linux.
test-portable: test-tools
	cargo test --locked --features $(PORTABLE) -- --test-threads $(THREADS)

# Nothing is linked or run, so `true` can stand in for the C compiler, and Apple's SDK is not needed.
check-macos: tools
	@[ -d "$$(rustc --print target-libdir --target $(MACOS))" ] || rustup target add $(MACOS)
	CC_aarch64_apple_darwin=true AR_aarch64_apple_darwin=true \
		cargo clippy --locked --all-features --all-targets --target $(MACOS) --target-dir target/macos -- -D warnings

install: tools
	cargo install --locked --path .

# The second run of clippy is of the core alone, which must build without the shell.
lint: tools
	cargo fmt --check
	cargo clippy --locked --all-features --all-targets -- -D warnings
	cargo clippy --locked --no-default-features --features harness --all-targets -- -D warnings

# Validates the queries, as they are sent, against GitHub's published schema.
test-graphql: tools
	@scripts/ensure node npm
	npm install --prefix tests/graphql --no-audit --no-fund
	cargo test --locked --all-features --lib forge::github::tests::schema -- --ignored

test-browser: tools
	@scripts/ensure chromium chromedriver
	cargo test --locked --all-features --test e2e browser -- --ignored

# Against a real Gitea on loopback. GITEA names one of your own, or a Forgejo, by its full path.
test-gitea: tools
	@[ -n "$(GITEA)" ] || scripts/ensure-gitea target/gitea
	GITEA="$(or $(GITEA),$(CURDIR)/target/gitea/bin/gitea)" cargo test --locked --all-features --test e2e gitea:: -- --ignored --test-threads 1

# The real Claude Code and the real Codex, each against a model on loopback, with no network.
test-agents: tools
	@scripts/ensure node npm ip unshare hostname
	@scripts/ensure-agents target/agents
	AGENTS="$(CURDIR)/target/agents/node_modules/.bin" cargo test --locked --all-features --test e2e agents:: -- --ignored --test-threads 2

# A real Slurm with two nodes on loopback. It needs root. These tests mostly wait, so several run at once.
test-slurm: tools
	@scripts/ensure slurmd munged ip unshare hostname
	cargo test --locked --all-features --test e2e slurm:: -- --ignored --test-threads 4

laws:
	cargo run --locked --release --no-default-features --features harness --example laws -- $(CASES)

# The speed targets. ROWS names some of: status handover decide poll pulls feedback idle session history usage.
bench: tools
	@scripts/ensure-pueue target/pueue
	PATH="$$PATH:$(CURDIR)/target/pueue/bin" cargo bench --locked --features sandbox --bench speed -- $(ROWS)

# Rewrites the parts of the manual that are generated.
docs: tools
	UPDATE_DOCS=1 cargo test --locked --all-features manual

tools:
	@scripts/ensure git tmux cc

test-tools: tools
	@scripts/ensure jq faketime git-lfs lsof ps python3
