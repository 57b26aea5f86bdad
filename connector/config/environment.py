"""Settings from `CONNECTOR_*` variables, such as `CONNECTOR_AGENT__MODEL`."""

import json
import os
from typing import Any

from pydantic.fields import FieldInfo
from pydantic_settings import EnvSettingsSource

from connector.config.settings import Settings
from connector.config.sources import PREFIX, from_here
from connector.errors import UsageError


class Variables(EnvSettingsSource):
    """Keeps the letter case of `env` keys, and reads as JSON only what looks like JSON."""

    def __init__(self) -> None:
        super().__init__(Settings, env_prefix="", env_nested_delimiter="__")

    def __call__(self) -> dict[str, Any]:
        unknown = {name.partition("__")[0] for name in self.env_vars} - {*Settings.model_fields}
        return super().__call__() | {key: {} for key in unknown}  # for validation to name them

    def decode_complex_value(self, field_name: str, field: FieldInfo, value: Any) -> Any:
        return value  # `_value` has decoded it already

    def _load_env_vars(self) -> dict[str, Any]:
        values = {}
        for name, text in sorted(os.environ.items()):
            words = name.removeprefix(PREFIX).split("__")
            keys = [
                word if parent.lower() == "env" else word.lower()
                for parent, word in zip(["", *words], words, strict=False)
            ]
            # A lone word that is no setting is someone else's variable, such as CONNECTOR_REQUEST.
            if name.startswith(PREFIX) and (len(keys) > 1 or keys[0] in Settings.model_fields):
                values["__".join(keys)] = _value(name, keys, text)
        return values


def _value(name: str, keys: list[str], text: str) -> object:
    if keys[0] in ("state_dir", "database") or keys[-1] == "workdir":
        return from_here(text)
    if not text.lstrip().startswith(("[", "{")) or name.endswith("PASSWORD"):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{name}: is not valid JSON: {error}") from None


def from_environment() -> dict[str, Any]:
    """Return what the variables set, shaped like the file and not yet validated."""
    return Variables()()
