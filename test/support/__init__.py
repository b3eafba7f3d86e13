"""What the tests share: throwaway clusters, their slots and readers, and random workloads."""
