"""Decisions, labels and the dial's history, in SQLite or PostgreSQL. Each query is a function of a connection."""
