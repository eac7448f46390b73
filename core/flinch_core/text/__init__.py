"""Reading and writing text: numbers, refusals, reasoning, re-prompts and tables."""
