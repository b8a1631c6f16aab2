# Network in Network, from random weights.
name: nin
task: classify
data: {path: "sample:digits"}
model: {name: nin, input_size: 12}
train: {epochs: 4}
