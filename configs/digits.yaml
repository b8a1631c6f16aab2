# A small ResNet on the built-in digits. It needs no download.
name: digits
task: classify
data: {path: "sample:digits"}
model: {name: resnet8}
push: {min: {accuracy: 0.97}}
