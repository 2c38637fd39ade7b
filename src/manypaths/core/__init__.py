"""Data types, errors, calendar, random streams and chunked execution."""
