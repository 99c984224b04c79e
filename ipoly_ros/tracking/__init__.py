"""Objects across frames: tracks, association and the view history."""
