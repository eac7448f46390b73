"""An engine on transformers, for machines with no GPU."""
