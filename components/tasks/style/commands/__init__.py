"""`convpipe stylize`."""
