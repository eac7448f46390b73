"""One module for each of the `flinch` commands, loaded only when it runs."""
