"""The operator's console: static files that talk to the admin API."""

from fastapi import FastAPI


def add_routes(app: FastAPI) -> None:
    pass
