# A detector on the built-in shapes. Set data.path to the export of your labelling tool.
name: shapes
task: detect
data: {path: "sample:shapes"}
model: {name: yolo, backbone: mobilenetv3, weights: imagenet}
push: {min: {ap50: 0.8}}
