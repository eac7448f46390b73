"""A bundle: one model's probe weights, and the manifest that says how to read their outputs."""
