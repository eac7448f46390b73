"""The tap inside vLLM. Rows go from `worker` through vLLM's scheduler to `chat` and `completions`."""
