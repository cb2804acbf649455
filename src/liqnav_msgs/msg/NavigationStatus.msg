std_msgs/Header header     # the stamp of the policy's frame, and the odometry's frame_id
string state               # such as flying, arrived or refused; docs/ros.md lists them
string reason              # the same, in words
geometry_msgs/Point goal   # NaN if there is none
geometry_msgs/Point aim    # what the policy was given as its goal; NaN while the vehicle hovers
float64 distance           # m left: along the plan, or in a straight line without a map
uint32 plans               # made for this goal so far
string place               # the name that was asked for, if the trip is to a place
