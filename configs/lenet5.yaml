# LeNet-5. For MNIST or Fashion-MNIST, set data.path to the folder of the IDX files.
name: lenet5
task: classify
data: {path: "sample:digits"}
model: {name: lenet5, input_size: 32}
train: {epochs: 15, optimizer: adam, learning_rate: 0.002}
