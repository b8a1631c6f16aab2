# Inception-v3 from ImageNet: the head first, then the last block too, at a tenth of the rate.
name: inception_v3
task: classify
data: {path: "sample:digits"}
model: {name: inception_v3, weights: imagenet, input_size: 75}
train: {epochs: 2, head_first: 0.75, freeze: 6}
