<?xml version="1.0" encoding="UTF-8"?>
<!-- For the camera's process. Fast DDS's own 512 kB of shared memory is less than one raw 640x480 image, so most are
     lost. Even with small images, a subscriber that is killed can leave it too fragmented to send any more. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>images</transport_id>
      <type>SHM</type>
      <maxMessageSize>8388608</maxMessageSize>
      <segment_size>33554432</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="camera" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>images</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
