std_msgs/Header header
string backend
bool connected  # the autopilot has been heard lately; while it is false, the rest is not known
bool armed
bool obeying    # it is following our commands. The guard disengages when this ends
string mode     # in the autopilot's own words
string detail   # why it is not connected or not obeying
