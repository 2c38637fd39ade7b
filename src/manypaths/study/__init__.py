"""The study file, and the chain that runs and records it."""
