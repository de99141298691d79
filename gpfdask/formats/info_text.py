"""Finds keys and their values in the text of VCF's INFO column, without parsing the rest."""

import re
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.formats.line_blocks import captured


def has_any(info: pa.Array, keys: Collection[str]) -> pa.Array:
    """Which texts have one of these keys, of which there must be some, as a flag or a value."""
    return pc.match_substring_regex(info, f"(?:^|;)(?:{'|'.join(map(re.escape, keys))})(?:[=;]|$)")


def value_of(info: pa.Array, key: str) -> pa.Array:
    """The text after `key=`; null where there is none."""
    return captured(info, f"(?:^|;){re.escape(key)}=(?P<value>[^;]+)")
