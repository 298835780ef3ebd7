"""Threshold networks on bits as Boolean logic."""
