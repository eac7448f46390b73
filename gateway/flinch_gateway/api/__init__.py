"""The HTTP routes and their request schemas."""
