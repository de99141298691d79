"""What processes read and write."""

import os
from typing import Any, Generic, Self, TypeVar

import pandas as pd

from gpfdask.engine.display import first_rows, html_table
from gpfdask.errors import PipelineError

Value = TypeVar("Value")


class Resource(Generic[Value]):
    """A named value, which is undefined until something fills it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.is_kept = False
        self._value: list[Value] = []
        self._why_undefined = "run the pipeline that makes it first"

    @classmethod
    def defined(cls, name: str, value: Value) -> Self:
        resource = cls(name)
        resource.define(value)
        return resource

    @classmethod
    def undefined(cls, name: str) -> Self:
        return cls(name)

    @property
    def is_defined(self) -> bool:
        return bool(self._value)

    @property
    def value(self) -> Value:
        if not self._value:
            raise PipelineError(f"'{self.name}' is undefined: {self._why_undefined}")
        return self._value[0]

    def define(self, value: Value) -> None:
        self._value = [value]

    def keep(self) -> Self:
        """Have it defined after the run, though later processes read it."""
        self.is_kept = True
        return self

    def free(self) -> None:
        self._value = []
        self._why_undefined = "it only passed between processes; call its keep() before the run"

    def __getstate__(self) -> dict[str, Any]:
        # Processes travel to the workers, and must not drag their data along.
        return vars(self) | {"_value": [], "_why_undefined": "its value stays with the client"}

    def __repr__(self) -> str:
        state = "defined" if self.is_defined else "undefined"
        return f"<{type(self).__name__} '{self.name}', {state}>"

    def facts(self) -> dict[str, object]:
        """What a notebook shows of its value, without computing anything."""
        return {"Value": type(self.value).__name__}

    def first_rows(self) -> pd.DataFrame | None:
        """What a notebook shows under the facts, if its value is a table."""
        return None

    def _repr_html_(self) -> str:
        """The value as it shows itself, if it can; otherwise its `facts` and `first_rows`."""
        title = f"{type(self).__name__} '{self.name}'"
        if not self.is_defined:
            return html_table(title, [("Undefined", self._why_undefined)])
        try:
            if hasattr(self.value, "_repr_html_"):
                return html_table(title, []) + self.value._repr_html_()
            rows = self.first_rows()
        except PipelineError as lost:
            return html_table(title, [("Lost", lost)])
        facts = html_table(title, self.facts().items())
        return facts if rows is None else facts + first_rows("Its first rows", rows)


def as_list(one_or_many: Any) -> list[Any]:
    """A list of the resources or paths, of which one may be given by itself."""
    is_one = isinstance(one_or_many, str | os.PathLike | Resource)
    return [one_or_many] if is_one else list(one_or_many)
