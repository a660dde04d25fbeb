"""Finding the subclasses of a class by name, in any case, as optimizers and initializers are."""

from __future__ import annotations

import json
import warnings
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from mxops._base.errors import ArgumentError, ArgumentTypeError

_REGISTRIES: defaultdict[type, dict[str, type]] = defaultdict(dict)


def get_registry(base_class: type) -> dict[str, type]:
    """Give a copy of the table from names to subclasses."""
    return dict(_REGISTRIES[base_class])


def get_register_func(base_class: type, nickname: str) -> Callable[..., type]:
    """Make `register(klass, name=None)`, which also serves as a decorator."""
    known = _REGISTRIES[base_class]

    def register(klass: type, name: str | None = None) -> type:
        if not (isinstance(klass, type) and issubclass(klass, base_class)):
            raise ArgumentTypeError(f"{klass!r} is not a subclass of {base_class.__name__}")
        key = (name or klass.__name__).lower()
        if key in known:
            warnings.warn(f"{klass!r} replaces {known[key]!r} as {nickname} {key!r}", stacklevel=2)
        known[key] = klass
        return klass

    return register


def get_alias_func(base_class: type, nickname: str) -> Callable[..., Callable[[type], type]]:
    """Make the decorator `alias(*names)`."""
    register = get_register_func(base_class, nickname)

    def alias(*aliases: str) -> Callable[[type], type]:
        def decorate(klass: type) -> type:
            for name in aliases:
                register(klass, name)
            return klass

        return decorate

    return alias


def get_create_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """Make `create(name, *args, **kwargs)`.

    In place of the name it takes an instance, a dict of keywords that has the name under
    `nickname`, or the JSON of such a dict or of `[name, keywords]`.
    """
    known = _REGISTRIES[base_class]

    def create(*args: Any, **kwargs: Any) -> Any:
        name, *rest = args or [kwargs.pop(nickname, None)]
        if isinstance(name, str) and not name.startswith(("[", "{")):
            if name.lower() not in known:
                raise ArgumentError(f"{nickname} must be one of {sorted(known)}, got {name!r}")
            return known[name.lower()](*rest, **kwargs)
        if not isinstance(name, (str, dict, base_class)):
            raise ArgumentTypeError(f"{nickname} must be a name or an instance, got {name!r}")
        if rest or kwargs:
            raise ArgumentError(f"{name!r} is a whole {nickname}, and takes no more arguments")
        if isinstance(name, base_class):
            return name
        config: Any = json.loads(name) if isinstance(name, str) else name
        return create(**config) if isinstance(config, dict) else create(config[0], **config[1])

    return create
