"""Label files, and metrics of detections against them."""
