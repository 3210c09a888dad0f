gain: 2
name: ${oc.env:EXPERIMENT,first}
net:
  _target_: nets.Linear
  gain: ${gain}
