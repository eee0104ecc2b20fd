"""The page for integrators, and its schemas, generated from the running configuration."""
