"""Measures a bundle on replies that it has not seen."""
