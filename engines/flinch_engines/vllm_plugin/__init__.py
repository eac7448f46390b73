"""The tap inside vLLM. Rows go from `worker` through vLLM's scheduler to `serving`.

Only `worker`, `serving` and `refusals` know vLLM's private names.
"""
