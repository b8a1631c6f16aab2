# A small classifier, slid over an image pyramid. Set data.path to the export of your labelling tool.
name: sliding_window
task: detect
data: {path: "sample:shapes"}
model: {name: sliding_window}
