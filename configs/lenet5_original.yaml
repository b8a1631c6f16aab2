# LeNet-5 with tanh and average pooling, as in 1998.
name: lenet5_original
task: classify
data: {path: "sample:digits"}
model: {name: lenet5_original, input_size: 32}
train: {epochs: 15, learning_rate: 0.002}
