"""The SQLite record of every trial and verdict."""
