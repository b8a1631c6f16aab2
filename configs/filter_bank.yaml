# Textures, told apart by the statistics of fixed filters. Set data.path to your class folders.
name: filter_bank
task: classify
data: {path: "sample:digits"}
model: {name: filter_bank, input_size: 32}
