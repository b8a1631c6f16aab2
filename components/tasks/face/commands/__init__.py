"""`convpipe faces`: comparing photos, and a gallery of enrolled people."""
