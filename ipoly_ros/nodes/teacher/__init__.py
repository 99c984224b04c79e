"""The node that teaches grasps."""
