"""The decision log's first half: redacted records on the webhook's own disk, and batches made from them."""
