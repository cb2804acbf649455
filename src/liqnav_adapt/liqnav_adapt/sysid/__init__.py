"""What a vehicle's flight tells of it."""
