"""The HTTP API and its page, which `serve` and a station share."""
