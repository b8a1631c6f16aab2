# A ResNet-20 without its skip connections.
name: plain
task: classify
data: {path: "sample:digits"}
model: {name: plain20}
train: {epochs: 5}
