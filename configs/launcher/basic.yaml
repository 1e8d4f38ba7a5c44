# One job after another.
