"""How code that serves a request asks for memory and time, without knowing who else wants them."""


class Budget:
    """What one request may use of a server's memory and event loop. This one sets no bounds."""

    def hold_body(self, size: int) -> None:
        """Told what the body counts as so far. It may raise an `ApiError`."""

    def hold_reply(self, size: int) -> None:
        """Told how many bytes of the reply are now held. It may raise an `ApiError`."""

    async def turn(self) -> None:
        """Awaited before a step that the request can make long."""

    async def turn_if_large(self) -> None:
        """Awaited between steps whose time grows with what is held. A small request does them all in one turn."""


UNBOUNDED = Budget()
