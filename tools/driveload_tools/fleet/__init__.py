"""Bundles onto boards and trips off them, over ssh."""
