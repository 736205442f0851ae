"""Tests a drive against physics: is each channel there, sound, and in accord with the others?"""
