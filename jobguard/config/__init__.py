"""Turns policy files and table rows into validated policies."""
