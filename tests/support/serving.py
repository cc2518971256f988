"""A device on a loopback socket that says its piece to whoever connects."""

import contextlib
import socket
import threading


@contextlib.contextmanager
def serving(data, hang_up=False):
    """Yield the `socket://` address."""

    def serve():
        with contextlib.suppress(OSError), contextlib.ExitStack() as connections:
            while True:
                connection = connections.enter_context(listener.accept()[0])
                connection.sendall(data)
                if hang_up:
                    connection.close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield f"socket://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            with contextlib.suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)  # which ends `accept`
