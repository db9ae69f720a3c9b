# `make soak` makes 10,000 mixed calls to one server and checks that nothing it holds grows.

SOAK_CALLS ?= 10000

.PHONY: soak

$(BUILD)/soak-test: $(call objects,tests/soak/soak.c $(SUPPORT)) $(BUILD)/libcodecell.a
	@$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LDLIBS) -lcriterion

soak: $(BUILD)/soak-test $(BUILD)/codecell
	CODECELL=$(abspath $(BUILD)/codecell) SOAK_CALLS=$(SOAK_CALLS) $<
