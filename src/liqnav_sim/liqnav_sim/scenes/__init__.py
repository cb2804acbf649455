"""Places to fly: generated scenes, scans, their free space and the targets."""
