# Four points of an arrow. Set data.path to images with .pts files, COCO keypoints or a CSV.
name: arrows
task: landmarks
data: {path: "sample:arrows"}
model: {backbone: mobilenetv3, weights: imagenet}
