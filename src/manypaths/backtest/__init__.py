"""The strategy protocol, the engine and the built-in rules."""
