"""The scenarios that `jobguard demo` plays."""
