"""A regular package, so that its helpers are found before benchmarks/registry.py."""
