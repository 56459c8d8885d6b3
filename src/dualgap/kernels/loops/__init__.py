"""Compiled loops over kernel entries, from the registers up: `registers`, `panels`, `tiles`."""
