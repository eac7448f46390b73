"""The tap for official vLLM."""
