"""Pure maths: image decoding, resizing and boxes."""
