"""What the learning algorithms share."""
