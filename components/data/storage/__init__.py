"""Where images are kept: the packs, unpacked archives and mirrored buckets."""
