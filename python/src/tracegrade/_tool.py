import functools
import inspect
import json
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar, cast, overload

from . import _replay

F = TypeVar("F", bound=Callable[..., Any])


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, name: str | None = None, ignore: Collection[str] = ()) -> Callable[[F], F]: ...
def tool(
    function: F | None = None, /, *, name: str | None = None, ignore: Collection[str] = ()
) -> F | Callable[[F], F]:
    """Replay a tool function under the gate, and leave it as it is elsewhere.

    name is the tool's name in traces, if that is not the function's. ignore names parameters that the
    model does not fill in, such as a framework's context. Put this below any other decorator.
    """

    def decorate(live: F) -> F:
        if not inspect.isroutine(live):
            raise TypeError("@tracegrade.tool takes a function: put it below the framework's own decorator")
        replay = _replayer(live, name or live.__name__, {"self", "cls", *ignore})

        @functools.wraps(live)
        def call(*args: object, **kwargs: object) -> object:
            url = _replay.current_url()
            return replay(url, args, kwargs) if url else live(*args, **kwargs)

        @functools.wraps(live)
        async def call_async(*args: object, **kwargs: object) -> object:
            url = _replay.current_url()
            return replay(url, args, kwargs) if url else await live(*args, **kwargs)

        return cast(F, call_async if inspect.iscoroutinefunction(live) else call)

    return decorate if function is None else decorate(function)


def _replayer(
    live: Callable[..., object], name: str, ignore: set[str]
) -> Callable[[str, tuple[object, ...], dict[str, object]], object]:
    signature = inspect.signature(live)
    parameters = signature.parameters.values()

    def from_model(values: Mapping[str, object]) -> dict[str, object]:
        return {key: value for key, value in values.items() if key not in ignore and _is_json(value)}

    def replay(url: str, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        given = signature.bind(*args, **kwargs).arguments
        for parameter in parameters:
            if parameter.kind is parameter.VAR_KEYWORD:
                given.update(given.pop(parameter.name, {}))
        # Some frameworks fill in defaults before the call, where the recording has none.
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        result = _replay.call(url, name, from_model(given), from_model(defaults))
        if signature.return_annotation in (str, "str"):
            return result
        try:
            return json.loads(result)
        except ValueError:
            return result

    return replay


def _is_json(value: object) -> bool:
    try:
        _replay.to_json(value)
    except (TypeError, ValueError):
        return False
    return True
