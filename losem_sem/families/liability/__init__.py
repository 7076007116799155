"""Binary and ordinal traits."""
