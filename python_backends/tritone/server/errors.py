class ServerError(Exception):
    """Triton cannot be started or has stopped. The message says why."""
