# A classifier that sees only edges. The filters travel inside the export.
name: edges
task: classify
data: {path: "sample:digits"}
preprocess: [median, {canny: {sigma: 1}}]
model: {name: convnet, input_size: 32}
train: {epochs: 5}
