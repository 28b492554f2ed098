"""From users' files to clean documents."""
