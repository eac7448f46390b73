"""What `flinch probe train`, `eval` and `transfer` do, as typed library calls."""
