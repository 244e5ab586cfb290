"""Building blocks that several model adapters share."""
