"""Logs of CAN frames. sources/formats.py lists their formats."""
