<?xml version="1.0" encoding="UTF-8"?>
<!-- As fastdds.xml, with room for three five-megapixel clouds. It is for the camera's driver. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>268435456</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="clouds" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
