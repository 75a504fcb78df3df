# Starts the stages that .ci/run names. They and their own makes share one limit on jobs.
.PHONY: $(MAKECMDGOALS)
$(MAKECMDGOALS):
	+@.ci/run --stage $@

# A stage waits only for those that were named too.
lint aarch64 r: $(filter packages,$(MAKECMDGOALS))
library: $(filter bootstrap,$(MAKECMDGOALS))
