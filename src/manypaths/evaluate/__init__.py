"""The audit, its gate, and the five links."""
