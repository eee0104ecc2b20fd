"""The HTTPS server that every sender is measured against."""
