"""Files and engine adapters."""
