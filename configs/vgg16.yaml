# Transfer learning from VGG-16: only the head trains, on features that are computed once.
name: vgg16
task: classify
data: {path: "sample:digits"}
model: {name: vgg16, weights: imagenet, input_size: 32}
train: {freeze: backbone, epochs: 10}
