# A pile of brackets in a bin, under a structured-light scanner: scene:=bin. Read last.
/**/recognizer:
  ros__parameters:
    planning:
      standoff: 0.55
    stop:
      parts: 3

/**/rangefinder:
  ros__parameters:
    scene: bin
    objects: bracket
    parts: 8
    table: true
    kind: structured_light
    output: depth
    hand_eye_error: 0.0
    rate: 2.0
