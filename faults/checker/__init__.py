"""Compares what was committed with what arrived. It imports nothing from the product."""
