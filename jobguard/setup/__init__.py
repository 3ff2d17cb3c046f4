"""What a DBA does to put jobguard in, check it and take it out."""
