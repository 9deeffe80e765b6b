"""The event simulator: cores, transfers that share links max-min fairly, and streams' frames."""
