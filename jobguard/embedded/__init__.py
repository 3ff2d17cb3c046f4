"""An Agent in virtual time, and the scenarios that it plays."""
