class GateError(Exception):
    """The gate cannot be run, or has refused a tool call."""
