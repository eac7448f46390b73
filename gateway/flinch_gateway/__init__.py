"""The HTTP gateway and the `flinch` command."""
