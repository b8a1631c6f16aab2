# Fine-tune MobileNetV3, the default for photos on a CPU. Set data.path to your class folders.
name: mobilenetv3
task: classify
data: {path: "sample:digits"}
augment: [crop, translate, {rotate: {degrees: 15}}, colour_jitter]
model: {name: mobilenetv3, weights: imagenet}
train: {minutes: 2}
