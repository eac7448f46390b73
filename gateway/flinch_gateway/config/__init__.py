"""The operator's YAML file: its schema, and its reloading."""
