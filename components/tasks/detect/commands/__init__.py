"""`convpipe score`."""
