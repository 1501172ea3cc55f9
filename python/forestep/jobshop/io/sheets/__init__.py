"""Shops and plans as tables. Imported only when one is read or written, as polars starts slowly."""
