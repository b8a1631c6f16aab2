# Fine-tune a ResNet from ImageNet. Set data.path to your class folders.
name: resnet
task: classify
data: {path: "sample:digits"}
model: {name: resnet18, weights: imagenet}
train: {epochs: 5, optimizer: momentum}
