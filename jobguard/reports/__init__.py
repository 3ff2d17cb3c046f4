"""What people ask about jobs. Nothing here changes anything."""
