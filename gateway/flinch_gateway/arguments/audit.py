"""The flags of `flinch audit`."""

from flinch_gateway.arguments.shared import Commands


def add(commands: Commands) -> None:
    pass
