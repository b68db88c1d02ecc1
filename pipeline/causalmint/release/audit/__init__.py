"""An audit checks a release without trusting whoever made it."""
