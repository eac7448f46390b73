"""Keeps the store that coordinates data-parallel engines on loopback. Left to itself, torch binds every interface."""

import socket

from vllm.distributed import utils

create_anywhere = utils.create_tcp_store


def create_on_loopback(host, port, listen_socket=None, **options):
    if listen_socket is None and options.get("is_master"):
        listen_socket = socket.create_server(("127.0.0.1", port))
        port = listen_socket.getsockname()[1]
    return create_anywhere(host, port, listen_socket, **options)


def install():
    utils.create_tcp_store = create_on_loopback
