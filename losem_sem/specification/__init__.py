"""Statements to one parameter table: the twin builder, lavaan's defaults and the library."""
