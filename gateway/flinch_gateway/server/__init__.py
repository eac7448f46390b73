"""The gateway's processes: start-up, workers, and admission control."""
