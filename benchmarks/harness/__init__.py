"""What scenarios are made of: databases, processes, workloads and measurements."""
