"""Live CAN buses: SocketCAN and python-can's adapters."""
