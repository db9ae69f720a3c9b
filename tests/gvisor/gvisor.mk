# The end-to-end tests again, under gVisor. They need runsc, and CI has time for only a part.

.PHONY: test-gvisor test-gvisor-unprivileged

UNDER_GVISOR = TEST_RUNTIME=gvisor TEST_SECONDS=3600 TEST_JOBS=$$(nproc) $(TEST_ENV)

test-gvisor: $(BUILD)/e2e-tests $(BUILD)/codecell
	@$(UNDER_GVISOR) $(RUN_TESTS) $<

test-gvisor-unprivileged: $(BUILD)/e2e-tests $(BUILD)/codecell
	@$(UNDER_GVISOR) sh tests/unprivileged.sh '$(ONLY)' $<
