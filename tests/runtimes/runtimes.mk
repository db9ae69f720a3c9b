# `make test-runtime WITH=NAME [ONLY=FILTER]` runs end-to-end tests under tests/runtimes/with.

.PHONY: test-runtime

RUNTIME_SUITES := @(@(images|links|engines|pods|containment_engines|containment_pods)/*|examples/*_in_pods)
ifneq ($(filter microvm%,$(WITH)),)
RUNTIME_SUITES := @(microvms|links|containment_microvms)/*
endif

test-runtime: $(BUILD)/e2e-tests $(BUILD)/codecell
	@$(TEST_ENV) TEST_JOBS=$$(nproc) tests/runtimes/with $(or $(WITH),container) sh tests/run.sh '$(or $(ONLY),$(RUNTIME_SUITES))' $<
	@$(if $(ONLY),,$(if $(filter kubernetes,$(WITH)),$(MAKE) test-runtime ONLY='lost_node/*'))
