"""GPS, IMU, analogue inputs, home-made serial sensors and LSL streams. table.py lists them, and hub.py runs them."""
