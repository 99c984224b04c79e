"""How well a registered model explains a view, and whether any does."""
