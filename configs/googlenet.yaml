# GoogLeNet from random weights, with its two auxiliary classifiers. Its usual size is 224.
name: googlenet
task: classify
data: {path: "sample:digits"}
model: {name: googlenet, input_size: 32}
train: {epochs: 3}
