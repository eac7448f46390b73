"""The `flinch` command. It is the only package that may import all the others."""
