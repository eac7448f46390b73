"""The engines: they run the model and measure, and decide nothing."""
