"""The built-in policies, workloads and notifiers."""
