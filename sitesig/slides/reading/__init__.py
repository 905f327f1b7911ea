"""Opening a slide of any format as a `Source` of pixels."""
