"""`liqnav train --task places`: an encoder learns its pose in one building, and then a head learns to fly by it."""
