"""Path generators."""
