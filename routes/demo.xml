<?xml version="1.0" encoding="UTF-8"?>
<!-- The demo's routes, on the practice simulator's built-in town. -->
<routes>
  <!-- Left at the central lights -->
  <route id="0" town="Practice">
    <weathers>
      <weather route_percentage="0" cloudiness="10" precipitation="0" sun_altitude_angle="70"/>
      <weather route_percentage="100" cloudiness="10" precipitation="0" sun_altitude_angle="70"/>
    </weathers>
    <waypoints>
      <position x="-1.75" y="-68" z="0"/>
      <position x="-1.75" y="-20" z="0"/>
      <position x="20" y="1.75" z="0"/>
      <position x="55" y="1.75" z="0"/>
    </waypoints>
    <scenarios/>
  </route>
  <!-- The stop sign, then right onto the ring -->
  <route id="1" town="Practice">
    <weathers>
      <weather route_percentage="0" cloudiness="60" precipitation="0" sun_altitude_angle="45"/>
      <weather route_percentage="100" cloudiness="60" precipitation="0" sun_altitude_angle="45"/>
    </weathers>
    <waypoints>
      <position x="28" y="1.75" z="0"/>
      <position x="70" y="1.75" z="0"/>
      <position x="84.75" y="20" z="0"/>
      <position x="84.75" y="60" z="0"/>
    </waypoints>
    <scenarios/>
  </route>
  <!-- A lane change to the left, and round a corner of the ring -->
  <route id="2" town="Practice">
    <weathers>
      <weather route_percentage="0" cloudiness="80" precipitation="40" sun_altitude_angle="30"/>
      <weather route_percentage="100" cloudiness="80" precipitation="40" sun_altitude_angle="30"/>
    </weathers>
    <waypoints>
      <position x="84.75" y="-62" z="0"/>
      <position x="84.75" y="-52" z="0"/>
      <position x="88.25" y="-30" z="0"/>
      <position x="88.25" y="30" z="0"/>
      <position x="60" y="88.25" z="0"/>
    </waypoints>
    <scenarios/>
  </route>
  <!-- Right at the northern lights -->
  <route id="3" town="Practice">
    <weathers>
      <weather route_percentage="0" cloudiness="30" precipitation="0" sun_altitude_angle="15"/>
      <weather route_percentage="100" cloudiness="30" precipitation="0" sun_altitude_angle="15"/>
    </weathers>
    <waypoints>
      <position x="-62" y="-84.75" z="0"/>
      <position x="-20" y="-84.75" z="0"/>
      <position x="-1.75" y="-70" z="0"/>
      <position x="-1.75" y="-26" z="0"/>
    </waypoints>
    <scenarios/>
  </route>
</routes>
