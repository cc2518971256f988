"""SEGGER J-Link probes, through pylink and J-Link Commander."""
