std_msgs/Header header
string state     # such as passing, stale or disengaged; docs/ros.md lists them
string reason    # the same, in words
bool engaged
float64 timeout  # s without a command before it hovers
