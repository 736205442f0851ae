"""Trips and logs in other tools' forms: CSV, Parquet and candump."""
