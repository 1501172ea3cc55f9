"""The one way from a file or a frame to a typed table, and from a frame to a file."""

from forestep.tables.columns import Key
from forestep.tables.containers.compression import TABLE_SUFFIXES, table_files
from forestep.tables.containers.text import read_text
from forestep.tables.grid import NoRowsError
from forestep.tables.layout.vocabulary import TIME_WORDS, Vocabulary, name_key, role_of, words
from forestep.tables.options import ReadOptions
from forestep.tables.reading import Source, is_frame, read_table, read_tables, sheet_names
from forestep.tables.table import Table
from forestep.tables.values.times import Stamps
from forestep.tables.writing import check_table_path, write_table

__all__ = [
    "TABLE_SUFFIXES",
    "TIME_WORDS",
    "Key",
    "NoRowsError",
    "ReadOptions",
    "Source",
    "Stamps",
    "Table",
    "Vocabulary",
    "check_table_path",
    "is_frame",
    "name_key",
    "read_table",
    "read_tables",
    "read_text",
    "role_of",
    "sheet_names",
    "table_files",
    "words",
    "write_table",
]
