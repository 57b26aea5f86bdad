"""For the path from mention to answer: SQLAlchemy compiles a statement once, the driver runs it.

That path has about fifty statements. SQLAlchemy's own work for each execution is several times
SQLite's, and comes to more than the path's durable commits.
"""

from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any

import sqlalchemy as sa
from sqlalchemy.sql.compiler import SQLCompiler

Statement = sa.Select[*tuple[Any, ...]] | sa.UpdateBase


class Prepared:
    """Not for a statement with `in_`, whose text depends on its values."""

    def __init__(self, statement: Statement) -> None:
        self._statement = statement
        self._plans: dict[tuple[str, ...], _Plan] = {}

    def run(self, connection: sa.Connection, values: Mapping[str, Any]) -> list[dict[str, Any]]:
        # As in SQLAlchemy, the names of the values choose the columns to insert or update.
        key = (connection.dialect.name, *values)
        if key not in self._plans:
            self._plans[key] = _Plan(self._statement, connection.dialect, values)
        try:
            return self._plans[key].run(connection, values)
        except connection.dialect.loaded_dbapi.Error as error:
            raise sa.exc.DBAPIError(None, None, error) from error


class _Plan:
    def __init__(self, statement: Statement, dialect: sa.Dialect, names: Iterable[str]) -> None:
        compiled = statement.compile(dialect=dialect, column_keys=list(names))
        assert isinstance(compiled, SQLCompiler)
        binds = {name: bind for bind, name in compiled.bind_names.items()}
        self._sql = compiled.string
        self._order = compiled.positiontup  # None where the driver takes values by name
        self._constants = {name: bind.value for name, bind in binds.items() if not bind.required}
        for column in compiled.insert_prefetch:
            assert isinstance(column.default, sa.ColumnDefault)
            self._constants[column.key] = column.default.arg
        self._inward = {
            name: bind.type.dialect_impl(dialect).bind_processor(dialect)
            for name, bind in binds.items()
        }
        self._outward = [
            (str(name), column.type.dialect_impl(dialect).result_processor(dialect, None))
            for name, column in statement.exported_columns.items()
        ]

    def run(self, connection: sa.Connection, values: Mapping[str, Any]) -> list[dict[str, Any]]:
        given = {**self._constants, **values}
        bound = {name: to(given[name]) if to else given[name] for name, to in self._inward.items()}
        with closing(connection.connection.cursor()) as cursor:
            cursor.execute(self._sql, [bound[n] for n in self._order] if self._order else bound)
            rows = cursor.fetchall() if self._outward else ()
        return [
            {name: to(x) if to else x for (name, to), x in zip(self._outward, row, strict=True)}
            for row in rows
        ]
