"""The engines behind the gateway: their health, and the choice among them."""
