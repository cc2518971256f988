"""Bytes in and out of a device: serial ports, TCP, J-Link RTT and SWO."""
