"""What a run computes: its plan, the stopping rule, scoring, cost and latency."""
