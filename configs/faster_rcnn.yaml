# Region proposals, then a head for each region. Set data.path to the export of your labelling tool.
name: faster_rcnn
task: detect
data: {path: "sample:shapes"}
model: {name: faster_rcnn, backbone: mobilenetv3, weights: imagenet}
