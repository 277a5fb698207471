"""What supplies `Values`, with its caches: the optimum, a given policy, and simulated runs of one."""
