"""The pure part: plugin types, and `decide`, which turns a snapshot and policies into a decision."""
