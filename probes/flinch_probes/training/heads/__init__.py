"""How each head is trained: its data, its labels, its fit and its calibration. `flinch_core.heads` serves them."""
