"""What every test shares."""

import logging

# ROS's `launch`, which its pytest plugins import, makes every later logger keep its records to
# itself, so that `caplog` would see none.
logging.getLogger("ipoly_ros").propagate = True
