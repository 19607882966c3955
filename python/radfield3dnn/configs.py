"""Scenes, definitions and training configs, as files or as dicts."""

import json
import os
from collections.abc import Mapping
from typing import Any, TypeAlias

from . import _c
from ._c import AnyPath
from .errors import SettingsError

Config: TypeAlias = AnyPath | Mapping[str, Any]
"""A file, or its content. Relative paths in a dict start from the working folder."""


def read_json(function: Any, *arguments: object) -> Any:
    with _c.make("char", function, *arguments, end=_c.lib.rfnn_json_text_free) as text:
        return json.loads(_c.ffi.string(text))


def read_config(path: AnyPath) -> Any:
    """A built-in scene such as "lab", or any YAML or JSON file as rfnn reads it, to change."""
    return read_json(_c.lib.rfnn_config_read, path)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a config holds numbers, texts, lists and dicts, not {type(value).__name__}")


def path_and_text(config: Config | None, name: str) -> tuple[AnyPath | None, str | None]:
    """As the library takes a config. A dict has `name` in messages."""
    if not isinstance(config, Mapping):
        return config, None
    try:
        return name, json.dumps(config, indent=2, allow_nan=False, default=_plain) + "\n"
    except (TypeError, ValueError) as failure:
        raise SettingsError(f"{name}: {failure}") from None
