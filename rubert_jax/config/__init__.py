"""One tree of frozen, typed settings."""
