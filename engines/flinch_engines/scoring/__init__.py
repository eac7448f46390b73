"""From a step's residuals and logits to rows, on each kind of device."""
