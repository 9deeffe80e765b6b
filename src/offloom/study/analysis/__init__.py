"""The scores of a comparison, their statistics, and the notices that go with them."""
