"""Times ingrain and its peers on the same workloads. benchmarks/compare is the command."""
