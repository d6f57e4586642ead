"""What a request goes through on its way to the core: access, then admission."""
