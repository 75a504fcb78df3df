# Starts the stages that .ci/run names. They and their own makes share one limit on jobs.
.PHONY: $(MAKECMDGOALS)
$(MAKECMDGOALS):
	+@.ci/run --stage $@

# A stage waits only for those that were named too. Only one runs beside the installing of packages,
# so that the rest start in their order.
$(filter-out packages bootstrap,$(MAKECMDGOALS)): $(filter packages,$(MAKECMDGOALS))
library: $(filter bootstrap,$(MAKECMDGOALS))
