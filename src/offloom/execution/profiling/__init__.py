"""Measuring run times, output sizes and links."""
