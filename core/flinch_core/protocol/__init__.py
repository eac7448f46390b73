"""What gateways and engines say to each other over HTTP."""
