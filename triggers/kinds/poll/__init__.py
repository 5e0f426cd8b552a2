"""The kind `poll`, for any JSON API."""
