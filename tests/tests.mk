# Tests, fuzzers and linters. Included by the top Makefile.

# Criterion, and the programs that tests run inside the sandbox. `make deps` alone installs them
# too, but whoever only builds is spared them.
ONLY_BUILDING := deps all demo deb install aarch64
ifneq ($(filter-out $(ONLY_BUILDING),$(MAKECMDGOALS))$(filter deps,$(lastword $(MAKECMDGOALS))),)
PACKAGES += libcriterion-dev ca-certificates curl openssl procps python3-jsonschema \
	python3-fusepy python3-matplotlib python3-numpy python3-pandas python3-pil python3-pip python3-pytest \
	python3-requests python3-venv
endif

SUPPORT := $(wildcard tests/support/*.c)
UNIT := $(wildcard tests/unit/*/*.c)
END_TO_END := $(wildcard tests/e2e/*.c)
TEST_SOURCES := $(SUPPORT) $(UNIT) $(END_TO_END)
FUZZERS := $(patsubst tests/fuzz/%.c,%,$(wildcard tests/fuzz/*.c))
FUZZ_SECONDS ?= 3

SANITIZE := -O1 -g -fsanitize=address,undefined -fno-omit-frame-pointer
# Without these a leak or undefined behaviour is printed and the test still passes.
SANITIZER_OPTIONS := ASAN_OPTIONS=abort_on_error=1 UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1
TEST_ENV = CODECELL='$(abspath $(BUILD)/codecell)' $(SANITIZER_OPTIONS)
RUN_TESTS = sh tests/run.sh '$(ONLY)'
SANITIZED_BUILD = BUILD=$(BUILD)/sanitized CFLAGS='$(SANITIZE)' HARDENING=-fPIE
THREAD_BUILD = BUILD=$(BUILD)/threads CFLAGS='-O1 -g -fsanitize=thread' HARDENING=-fPIE
FUZZ_BUILD = BUILD=$(BUILD)/fuzz CC=clang CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' HARDENING=-fPIE

.PHONY: criterion test test-unit test-e2e test-unprivileged test-sanitized test-threads test-install \
	test-clients test-agents test-structure fuzz instrumented format lint tidy

$(BUILD)/obj/tests/%.o: private LANGUAGE += -Itests
$(BUILD)/obj/tests/%.o: private WARNINGS += -Wno-missing-prototypes -Wno-format-nonliteral

$(call objects,$(TEST_SOURCES)): | criterion

criterion: | libraries
	@$(call need,$(PKG_CONFIG) --exists criterion,The test library Criterion)

$(BUILD)/unit-tests: $(call objects,$(UNIT) $(SUPPORT)) $(BUILD)/libcodecell.a
	@$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LDLIBS) -lcriterion

$(BUILD)/e2e-tests: $(call objects,$(END_TO_END) $(SUPPORT)) $(BUILD)/libcodecell.a
	@$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LDLIBS) -lcriterion

test: $(BUILD)/unit-tests $(BUILD)/e2e-tests $(BUILD)/codecell
	@$(TEST_ENV) $(RUN_TESTS) $(filter %-tests,$^)

test-unit test-e2e: test-%: $(BUILD)/%-tests $(BUILD)/codecell
	@$(TEST_ENV) $(RUN_TESTS) $<

test-unprivileged: $(BUILD)/e2e-tests $(BUILD)/codecell
	@$(TEST_ENV) sh tests/unprivileged.sh '$(ONLY)' $<

test-sanitized:
	$(MAKE) $(SANITIZED_BUILD) test$(PART:%=-%)

# Criterion cannot start under TSan, so ordinary tests drive the instrumented binary.
test-threads: $(BUILD)/e2e-tests
	$(MAKE) $(THREAD_BUILD)
	@CODECELL='$(abspath $(BUILD)/threads/codecell)' TSAN_OPTIONS=halt_on_error=1:abort_on_error=1 \
		TEST_SECONDS=3600 $(RUN_TESTS) $<

test-install: $(BUILD)/codecell
	@MAKE='$(MAKE)' sh tests/install.sh

test-structure: $(call objects,$(SOURCES))
	@sh tests/structure.sh $^

test-clients: $(BUILD)/codecell
	cd tests/clients && npm ci --no-audit --no-fund && $(TEST_ENV) npm test

# Two of the agents put their program in place with a script. ONLY is a part of the tests' names.
test-agents: $(BUILD)/codecell
	cd tests/agents && npm ci --no-audit --no-fund && \
		npm rebuild --ignore-scripts=false @anthropic-ai/claude-code opencode-ai
	$(TEST_ENV) tests/agents/run $(if $(ONLY),-k '$(ONLY)')

$(FUZZERS:%=$(BUILD)/fuzz-%): $(BUILD)/fuzz-%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/libcodecell.a
	@$(CC) $(ALL_LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(LDLIBS)

fuzz:
	$(MAKE) $(FUZZ_BUILD) $(addprefix run-fuzzer-,$(or $(ONLY),$(FUZZERS)))

# What test-sanitized, test-threads and fuzz run, for CI to build ahead of them.
instrumented:
	$(MAKE) $(SANITIZED_BUILD) $(addprefix $(BUILD)/sanitized/,unit-tests e2e-tests codecell)
	$(MAKE) $(THREAD_BUILD)
	$(MAKE) $(FUZZ_BUILD) $(FUZZERS:%=$(BUILD)/fuzz/fuzz-%)

run-fuzzer-%: $(BUILD)/fuzz-%
	@mkdir -p $(BUILD)/corpus/$*
	@$(SANITIZER_OPTIONS) $< -max_total_time=$(FUZZ_SECONDS) -timeout=20 -artifact_prefix=$(BUILD)/$*- \
		$(BUILD)/corpus/$* $(wildcard tests/fuzz/seeds/$*) 2>$(BUILD)/$*.log \
		|| { tail -n 60 $(BUILD)/$*.log; exit 1; }
	@echo "$*: $$(tail -n 1 $(BUILD)/$*.log)"

files_named = $(shell find src tests examples -name node_modules -prune -o -name '$(1)' -print)
C_FILES = $(call files_named,*.[ch])
LINTERS := lint-layers lint-format lint-python lint-shell tidy

.PHONY: $(LINTERS)

format:
	clang-format -i $(C_FILES)
	ruff format -q .

lint: $(LINTERS)

lint-format:
	@clang-format --dry-run -Werror $(C_FILES)
	ruff format --check .

MYPY = mypy --strict --no-site-packages --cache-dir $(BUILD)/mypy

# ruff's cache does not notice that a new file has made a module first-party.
lint-python:
	ruff check --no-cache .
	$(MYPY) src
	$(MYPY) $(wildcard examples/*.py) tests/bench

lint-layers:
	sh tests/layers.sh

lint-shell:
	shellcheck .ci/run tests/agents/run tests/runtimes/with $(call files_named,*.sh)

# How far the analyser explores a function. At its own default, 225000, a file takes seconds.
TIDY_NODES ?= 25000
TIDY_FLAGS = -Itests -fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)

tidy:
	@printf '%s\n' $(or $(ONLY),$(filter %.c,$(C_FILES))) | xargs -P "$$(nproc)" -I {} \
		clang-tidy --quiet {} -- $(LANGUAGE) $(TIDY_FLAGS)

-include $(wildcard tests/*/*.mk)
