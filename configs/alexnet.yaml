# AlexNet from random weights, at the smallest input that it takes. Its usual size is 227.
name: alexnet
task: classify
data: {path: "sample:digits"}
model: {name: alexnet, input_size: 67}
train: {epochs: 3}
