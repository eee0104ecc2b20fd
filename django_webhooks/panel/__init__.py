"""The pages and forms that `admin` and `portal` both mount."""
