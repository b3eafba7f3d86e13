"""The benchmark, which scripts/bench builds for and runs. docs/performance.md has its method."""
