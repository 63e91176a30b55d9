"""Run the scenario with one app and one recorder. capture.py starts this in the environment that has both."""

import sys

import apps
import more_apps
import recorders
import scenario


def stay_on_loopback(event: str, arguments: tuple[object, ...]) -> None:
    """Stop a library that still tries to reach its maker, though its telemetry is off."""
    address = {"socket.getaddrinfo": arguments, "socket.connect": arguments[-1] if arguments else None}.get(event)
    if isinstance(address, tuple) and address[0] not in ("127.0.0.1", b"127.0.0.1"):
        print("refused a connection to", address[0], file=sys.stderr)
        raise ConnectionRefusedError(address[0])


if __name__ == "__main__":
    sys.addaudithook(stay_on_loopback)
    app, recorder = sys.argv[1].split("-")
    if app == "agents":
        from agents import set_trace_processors

        set_trace_processors([])  # the default one exports to OpenAI
    turn = getattr(recorders, recorder)(app)
    ask = getattr(more_apps if hasattr(more_apps, app) else apps, app)()
    for i, (question, want) in enumerate(zip(scenario.QUESTIONS, scenario.ANSWERS, strict=True)):
        if (answer := turn(ask, question, i == 1)) != want:
            sys.exit(f"the app answered {answer!r}")
