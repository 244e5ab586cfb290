"""Features that are kept up event by event, so that many rows of a user cost no more than one."""
