# A camera that does not move. Each frame is an answer, and no view is asked for.
/**/recognizer:
  ros__parameters:
    planning:
      sensor: fixed
