"""The one exception that refmem raises for anything a user can cause."""


class RefmemError(Exception):
    """Something the caller can put right. The message names the cause and the fix."""


def require_count(name: str, value: object, *, least: int = 0) -> None:
    """Refuse an argument that is not a whole number of at least `least`."""
    whole = hasattr(value, "__index__") and not isinstance(value, bool)
    if not whole or value < least:  # type: ignore[operator]
        raise RefmemError(f"{name} is {value!r}. Give a whole number, {least} or more.")
