"""Asks an engine for replies with their residuals, and caches them."""
