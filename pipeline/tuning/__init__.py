"""`convpipe tune`: a search for better settings, by the validation split alone."""
