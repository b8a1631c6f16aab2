# At most one object an image. Images with several objects of these classes are set aside.
name: localize
task: localize
data: {path: "sample:shapes", classes: [triangle]}
model: {backbone: mobilenetv3, weights: imagenet}
