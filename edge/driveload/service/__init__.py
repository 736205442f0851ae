"""The runtime as a service. Start at live.py for the car and replay.py for recordings; both drive runtime.py."""
